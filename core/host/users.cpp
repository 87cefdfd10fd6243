#include "core/host/users.h"

#include <pwd.h>

#include <array>
#include <cstdio>
#include <memory>

namespace headroom {
namespace {

using Buffer = std::array<char, 16384>;

User user_from(const passwd& entry) { return {entry.pw_uid, entry.pw_gid, entry.pw_dir}; }

}  // namespace

std::optional<User> find_user(uid_t id) {
  Buffer buffer;
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? std::optional{user_from(entry)} : std::nullopt;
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
