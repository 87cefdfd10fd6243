#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"

namespace headroom {

struct User {
  uid_t id = 0;
  gid_t group = 0;
  Path home;
  std::string name;

  /// Where the sockets of the user's own services are.
  Path runtime_folder() const { return "/run/user/" + std::to_string(id); }
};

std::optional<User> find_user(uid_t id);

/// Whether the mode of `path` lets the user write to it. Access control lists are not read.
bool may_write(uid_t user, const Path& path);

/// Those in /etc/passwd. A directory service is not asked for all of its users.
std::vector<User> local_users();

}  // namespace headroom
