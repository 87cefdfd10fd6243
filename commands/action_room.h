#pragma once

#include <optional>
#include <string>
#include <vector>

#include "commands/arguments.h"
#include "os/filesystem.h"

namespace headroom {

struct RoomRequest {
  std::optional<Bytes> need;
  bool for_engine = true;  ///< Otherwise the job's data goes to its workspace.
  bool may_expand = false;
  bool may_remove_toolchains = false;
  std::vector<std::string> keep;
};

struct RoomMade {
  std::vector<std::string> means;  ///< "toolchains" and "expand", in the order in which they were used.
  std::vector<std::string> lines;  ///< What was done, for people.
};

/// The filesystem of the engine's layers, or of the working folder if there is no engine or `for_engine` is not set.
Filesystem job_filesystem(const Arguments& arguments, bool for_engine);

/// Takes the cheapest steps towards the need, and logs them. One that fails is a warning, and the next is tried.
RoomMade make_room(const Arguments& arguments, RoomRequest request);

}  // namespace headroom
