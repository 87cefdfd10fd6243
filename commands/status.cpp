#include <fmt/core.h>

#include "commands/commands.h"
#include "commands/planning.h"
#include "core/host/configuration.h"
#include "os/resources.h"
#include "render/fleet.h"
#include "render/plan.h"

namespace headroom {
namespace {

Reply runner_entry(const Arguments& arguments, const std::string& format) {
  if (format != "runner") {
    throw Error{ErrorKind::usage, fmt::format("--format: \"{}\" is no format", format), Hint{"use runner, or --json"}};
  }
  ThisHost host = ask_facts(host_asker(arguments), {}, {});
  host.runner.name = host_name();
  host.runner.labels = host_labels(load_config(arguments.value("--config")).labels);
  return {runner_toml(host.runner), host.problems};
}

}  // namespace

Reply run_status(const Arguments& arguments) {
  refuse_beside(arguments, "--fleet", {"--format"});
  if (const std::optional<std::vector<FleetHost>> fleet = arguments.parsed("--fleet", read_fleet)) {
    return {arguments.has("--json") ? fleet_json(*fleet) : fleet_text(*fleet)};
  }
  if (const std::optional<std::string> format = arguments.value("--format")) return runner_entry(arguments, *format);
  std::error_code gone;
  const Path folder = std::filesystem::current_path(gone);
  return perform(arguments, "status", Json::object({{"folder", gone ? "/" : folder.native()}}));
}

}  // namespace headroom
