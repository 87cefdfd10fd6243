#pragma once

#include <cstdint>
#include <functional>

#include "core/setup/file_change.h"
#include "os/users.h"

namespace headroom {

/// The engines that a host has, by the files that they read. An engine that it lacks has none.
struct EngineFiles {
  std::optional<Path> docker;           ///< daemon.json
  bool docker_has_mirror_flag = false;  ///< dockerd refuses to start if its file names mirrors too.
  std::vector<User> docker_users;       ///< Each has settings for the container builders that they make.
  std::optional<Path> buildkitd;        ///< buildkitd.toml
  std::optional<Path> containerd;       ///< The folder certs.d.
  std::optional<Path> podman;           ///< The folder of registries.conf.
};

struct SetupPlan {
  std::vector<FileChange> changes;       ///< headroom's own configuration is first, if it changes.
  std::vector<std::string> warnings;     ///< What is left as it is, why, and what to do by hand.
  std::vector<std::uint16_t> new_ports;  ///< Of 127.0.0.1, on which the agent does not listen yet.
};

/// What makes builds use the cache, and engines its mirrors. Changes nothing. With `discover = false` in the
/// configuration, it plans for that file alone and does not call `find_engines`.
SetupPlan plan_setup(const Path& config_file, const std::function<EngineFiles()>& find_engines);

}  // namespace headroom
