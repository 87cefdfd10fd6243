#include "os/users.h"

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

namespace headroom {
namespace {

using Buffer = std::array<char, 16384>;

User user_from(const passwd& entry) { return {entry.pw_uid, entry.pw_gid, entry.pw_dir, entry.pw_name}; }

bool is_member(const User& user, gid_t group) {
  int count = 0;
  ::getgrouplist(user.name.c_str(), user.group, nullptr, &count);
  std::vector<gid_t> groups(count);
  return ::getgrouplist(user.name.c_str(), user.group, groups.data(), &count) >= 0 &&
         std::count(groups.begin(), groups.begin() + count, group) > 0;
}

}  // namespace

std::optional<User> find_user(uid_t id) {
  Buffer buffer;
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? std::optional{user_from(entry)} : std::nullopt;
}

bool may_write(uid_t user, const Path& path) {
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return false;
  if (user == 0 || user == status.st_uid) return true;
  const std::optional<User> known = find_user(user);
  return (status.st_mode & (known && is_member(*known, status.st_gid) ? S_IWGRP : S_IWOTH)) != 0;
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
