#include <fmt/core.h>

#include <array>

#include "cli/commands.h"
#include "cli/planning.h"
#include "render/plan.h"

namespace headroom {
namespace {

Reply runner_entry(const Arguments& arguments, const std::string& format) {
  if (format != "runner") {
    throw Error{ErrorKind::usage, fmt::format("--format: \"{}\" is no format", format), Hint{"use runner, or --json"}};
  }
  ThisHost host = ask_facts(host_asker(arguments), {}, {});
  std::array<char, 256> name{};
  ::gethostname(name.data(), name.size() - 1);
  host.runner.name = name.data();
  host.runner.labels = {host.runner.name};
  return {runner_toml(host.runner), host.problems};
}

Reply run_status(const Arguments& arguments) {
  if (const std::optional<std::string> format = arguments.value("--format")) return runner_entry(arguments, *format);
  std::error_code gone;
  const Path folder = std::filesystem::current_path(gone);
  return perform(arguments, "status", Json::object({{"folder", gone ? "/" : folder.native()}}));
}

}  // namespace

Command status_command() {
  return {
      "status",
      "Show each filesystem with who fills it, and the host's resources",
      "headroom status",
      {{"--format", "runner: print this host's entry for the pool of plan --runners", Option::Takes::one, "FORMAT"}},
      run_status};
}

}  // namespace headroom
