#pragma once

#include <optional>

#include "base/files.h"

namespace headroom {

struct AgentOptions {
  std::optional<Path> config_file;
  Path state_folder;
  Path socket;
  bool dry_run = false;  ///< It logs what it would remove, and neither dedupes nor keeps ballast.
};

/// Runs until SIGTERM or SIGINT, and reads its configuration again on SIGHUP. Call it before any other thread starts,
/// as it blocks those signals.
void run_agent(const AgentOptions& options);

}  // namespace headroom
