#pragma once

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
Command thaw_command();
Command generate_command();

/// The whole command line: the global options, and every command.
Command program();

}  // namespace headroom
