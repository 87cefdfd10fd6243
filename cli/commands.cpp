#include "cli/commands.h"

#include <algorithm>

namespace headroom {

Command program() {
  using Takes = Option::Takes;
  std::vector<Command> commands;
  for (const auto group : {disk_commands, build_commands, job_commands, operator_commands})
    std::ranges::move(group(), std::back_inserter(commands));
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
          .subcommands = commands};
}

}  // namespace headroom
