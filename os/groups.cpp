#include "os/groups.h"

#include <fmt/core.h>
#include <grp.h>
#include <pwd.h>

#include <algorithm>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"

namespace headroom {

bool Group::has(uid_t user) const {
  const passwd* const entry = ::getpwuid(user);
  if (entry == nullptr) return false;
  const std::string login = entry->pw_name;
  const gid_t first = entry->pw_gid;
  std::vector<gid_t> groups(65536);
  int count = static_cast<int>(groups.size());
  return ::getgrouplist(login.c_str(), first, groups.data(), &count) >= 0 &&
         std::count(groups.begin(), groups.begin() + count, id) > 0;
}

std::string Group::add(uid_t user) const {
  const passwd* const entry = ::getpwuid(user);
  if (entry == nullptr) throw Error{ErrorKind::failed, fmt::format("there is no user with the number {}", user)};
  std::string login = entry->pw_name;
  const ProcessResult result = run_process({{"/usr/sbin/usermod", "--append", "--groups", name, "--", login}});
  if (result.exit_code == 0) return login;
  throw Error{ErrorKind::failed, fmt::format("cannot add {} to the group {}: {}", login, name, trim(result.err)),
              Hint{"add the user where this host's accounts are kept"}};
}

std::optional<Group> socket_group(const std::optional<std::string>& configured) {
  const std::string name = configured.value_or("headroom");
  if (const group* found = ::getgrnam(name.c_str())) return Group{name, found->gr_gid};
  if (!configured) return std::nullopt;
  throw Error{ErrorKind::usage, fmt::format("agent.group: there is no group \"{}\"", name),
              Hint{"make it with groupadd, or name another in the configuration"}};
}

}  // namespace headroom
