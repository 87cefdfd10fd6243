#pragma once

#include "core/config.h"

namespace headroom {

struct AgentOptions {
  Config config;
  Path state_folder;
  Path socket;
  bool dry_run = false;  ///< It logs what it would remove, and neither dedupes nor keeps ballast.
};

/// Runs until SIGTERM or SIGINT. Call it before any other thread starts, as it blocks those signals.
void run_agent(const AgentOptions& options);

}  // namespace headroom
