#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/files.h"

/// The host's own engines: those of root, at their usual sockets.
namespace headroom {

/// Without symlinks. Throws if an engine runs that systemd could not stop and start.
std::vector<Path> find_engine_roots();

/// The units that may use these roots.
std::vector<std::string> engine_units(const std::vector<Path>& roots);

/// Why this root must not move, such as a container. It goes by the files, so the engine may run or not.
std::optional<Error> find_obstacle_in(const Path& root);

/// The ids of Docker's images. None without Docker.
std::set<std::string> docker_images();

}  // namespace headroom
