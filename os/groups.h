#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

namespace headroom {

struct Group {
  std::string name;
  gid_t id = 0;

  /// By the user database, which a process that is already running may be behind.
  bool has(uid_t user) const;
  /// Returns the user's name. Needs root.
  std::string add(uid_t user) const;
};

/// The group that may use the agent's socket. Throws if the configuration names one that does not exist.
std::optional<Group> socket_group(const std::optional<std::string>& configured);

}  // namespace headroom
