#include "os/groups.h"

#include <fmt/core.h>
#include <grp.h>

#include <algorithm>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "os/name_service.h"
#include "os/users.h"

namespace headroom {
namespace {

std::optional<gid_t> find_group(const std::string& name) {
  if (const group* found = ::getgrnam(name.c_str())) return found->gr_gid;
  if (parse_unsigned(name)) return std::nullopt;  // The name service would take it for a number.
  const std::vector<std::string> fields = ask_name_service("group", name);
  return fields.size() < 3 ? std::nullopt : std::optional<gid_t>{parse_unsigned(fields[2])};
}

bool is_member(const User& user, gid_t group) {
  int count = 0;
  ::getgrouplist(user.name.c_str(), user.group, nullptr, &count);
  std::vector<gid_t> groups(count);
  if (::getgrouplist(user.name.c_str(), user.group, groups.data(), &count) >= 0 &&
      std::count(groups.begin(), groups.begin() + count, group) > 0) {
    return true;
  }
  // The answer is the user's name, and then the numbers of the groups.
  const std::vector<std::string> answer = ask_name_service("initgroups", user.name);
  if (answer.empty() || !answer[0].starts_with(user.name)) return false;
  const std::string numbers = answer[0].substr(user.name.size());
  return std::ranges::count(split(numbers, ' '), std::to_string(group)) > 0;
}

}  // namespace

bool Group::has(uid_t user) const {
  const std::optional<User> known = find_user(user);
  return known && is_member(*known, id);
}

std::string Group::add(uid_t user) const {
  const std::optional<User> known = find_user(user);
  if (!known) throw Error{ErrorKind::failed, fmt::format("there is no user with the number {}", user)};
  std::string login = known->name;
  const ProcessResult result = run_process({{"/usr/sbin/usermod", "--append", "--groups", name, "--", login}});
  if (result.exit_code == 0) return login;
  throw Error{ErrorKind::failed, fmt::format("cannot add {} to the group {}: {}", login, name, trim(result.err)),
              Hint{"add the user where this host's accounts are kept"}};
}

std::optional<Group> socket_group(const std::optional<std::string>& configured) {
  const std::string name = configured.value_or("headroom");
  if (const std::optional<gid_t> id = find_group(name)) return Group{name, *id};
  if (!configured) return std::nullopt;
  throw Error{ErrorKind::usage, fmt::format("agent.group: there is no group \"{}\"", name),
              Hint{"make it with groupadd, or name another in the configuration"}};
}

}  // namespace headroom
