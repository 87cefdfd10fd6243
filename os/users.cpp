#include "os/users.h"

#include <pwd.h>
#include <sys/stat.h>

#include <array>
#include <cstdio>
#include <memory>

#include "base/text.h"
#include "os/groups.h"
#include "os/name_service.h"

namespace headroom {
namespace {

using Buffer = std::array<char, 16384>;

User user_from(const passwd& entry) { return {entry.pw_uid, entry.pw_gid, entry.pw_dir, entry.pw_name}; }

/// From the fields of a line like "name:x:1000:1000:comment:home:shell".
std::optional<User> user_from(const std::vector<std::string>& fields) {
  if (fields.size() < 6) return std::nullopt;
  const std::optional<std::uint64_t> id = parse_unsigned(fields[2]);
  const std::optional<std::uint64_t> group = parse_unsigned(fields[3]);
  if (!id || !group) return std::nullopt;
  return User{static_cast<uid_t>(*id), static_cast<gid_t>(*group), fields[5], fields[0]};
}

}  // namespace

std::optional<User> find_user(uid_t id) {
  Buffer buffer;
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found);
  if (found != nullptr) return user_from(entry);
  return user_from(ask_name_service("passwd", std::to_string(id)));
}

bool may_write(uid_t user, const Path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return false;
  if (user == 0 || user == status.st_uid) return true;
  return (status.st_mode & (Group{.id = status.st_gid}.has(user) ? S_IWGRP : S_IWOTH)) != 0;
}

std::vector<User> local_users() {
  const std::unique_ptr<FILE, int (*)(FILE*)> file{std::fopen("/etc/passwd", "re"), std::fclose};
  std::vector<User> users;
  Buffer buffer;
  passwd entry{};
  passwd* found = nullptr;
  while (file && ::fgetpwent_r(file.get(), &entry, buffer.data(), buffer.size(), &found) == 0) {
    users.push_back(user_from(entry));
  }
  return users;
}

}  // namespace headroom
