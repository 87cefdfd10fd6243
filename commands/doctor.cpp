#include "render/doctor.h"

#include <algorithm>

#include "commands/agent_client.h"
#include "commands/commands.h"
#include "commands/planning.h"

namespace headroom {

Reply run_doctor(const Arguments& arguments) {
  // buildx keeps its builders in the caller's home, which the agent does not read.
  const std::string builder = chosen_builder(arguments);
  const Reply of_host = perform(arguments, arguments.has("--repair") ? "doctor-repair" : "doctor",
                                Json::object({{"builder", builder}, {"isolated", is_isolated(builder)}}));
  Findings findings = examine(
      Surroundings{arguments.value("--config"),
                   agent_socket(arguments.has("--state") ? std::optional{state_folder_of(arguments)} : std::nullopt),
                   arguments.paths("--runner")});
  std::ranges::move(findings_from(of_host.output), std::back_inserter(findings));
  const bool sound = std::ranges::count(findings, Finding::Level::problem, &Finding::level) == 0;
  return {arguments.has("--json") ? doctor_json(findings) : doctor_text(findings),
          {},
          sound ? ExitCode::done : ExitCode::failed};
}

}  // namespace headroom
