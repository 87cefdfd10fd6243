#include "cli/commands.h"

namespace headroom {

Command program() {
  using Takes = Option::Takes;
  return {.name = "headroom",
          .summary = "Keep CI runner hosts from running out of disk",
          .example = "headroom status",
          .options = {{"--config", "The configuration (default: /etc/headroom/config.toml, if it exists)", Takes::one,
                       "FILE"},
                      {"--state", "The state folder (default: /var/lib/headroom for root, else the XDG one)",
                       Takes::one, "DIR"},
                      {"--json", "Print JSON"},
                      {"--quiet", "Print no warnings or progress"},
                      {"--verbose", "Say what is being done"}},
          .subcommands = {status_command(), du_command(), why_command(), prune_command(), dedupe_command(),
                          plan_command(), merge_command(), cache_command(), run_command(), hook_command(),
                          report_command(), pin_command(), unpin_command(), replay_command(), doctor_command(),
                          agent_command(), thaw_command(), generate_command()}};
}

}  // namespace headroom
