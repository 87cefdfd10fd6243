#include "agent/agent.h"

#include "cli/commands.h"
#include "commands/agent_client.h"

namespace headroom {

Command agent_command() {
  return {"agent",
          "Watch the disk, prune between the watermarks, dedupe, and answer commands",
          "headroom agent --dry-run",
          {{"--dry-run", "Only log what would be removed"}},
          [](const Arguments& arguments) {
            const Path state = state_folder_of(arguments);
            const bool system_wide = !arguments.has("--state") && ::geteuid() == 0;
            run_agent({arguments.value("--config"), state,
                       agent_socket(system_wide ? std::nullopt : std::optional{state}), arguments.has("--dry-run")});
            return Reply{};
          }};
}

}  // namespace headroom
