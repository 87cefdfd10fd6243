#pragma once

#include <vector>

#include "cli/command.h"

namespace headroom {

/// Each is defined in the file of its name.
Command status_command();
Command du_command();
Command why_command();
Command prune_command();
Command dedupe_command();
Command plan_command();
Command merge_command();
Command cache_command();
Command run_command();
Command hook_command();
Command report_command();
Command pin_command();
Command unpin_command();
Command replay_command();
Command doctor_command();
Command agent_command();

/// In the order of `--help`.
inline std::vector<Command> all_commands() {
  // clang-format off
  return {
      status_command(),
      du_command(),
      why_command(),
      prune_command(),
      dedupe_command(),
      plan_command(),
      merge_command(),
      cache_command(),
      run_command(),
      hook_command(),
      report_command(),
      pin_command(),
      unpin_command(),
      replay_command(),
      doctor_command(),
      agent_command(),
  };
  // clang-format on
}

}  // namespace headroom
