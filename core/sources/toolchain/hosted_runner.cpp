#include "core/sources/toolchain/hosted_runner.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "os/processes.h"

namespace headroom {
namespace {

/// sudo drops the job's variables, which the step's own shell still has.
std::optional<std::string> inherited(const char* name) {
  std::optional<std::string> value = environment(name);
  try {
    for (auto above = find_process(::getppid()); above && !value; above = find_process(above->parent))
      value = above->variable(name);
  } catch (const Error&) {  // Another user's process.
  }
  return value;
}

}  // namespace

std::optional<std::string> why_no_runner_image() {
  const std::string settings = read_file("/etc/environment").value_or("");
  const auto names_image = [](std::string_view line) { return line.starts_with("ImageOS="); };
  if (std::ranges::any_of(split(settings, '\n'), names_image)) return std::nullopt;
  return "/etc/environment names no ImageOS, as it does on GitHub's runner images";
}

std::optional<std::string> why_not_hosted() {
  const std::optional<std::string> kind = inherited("RUNNER_ENVIRONMENT");
  if (kind == "github-hosted") return why_no_runner_image();
  return kind ? "RUNNER_ENVIRONMENT is " + *kind : "RUNNER_ENVIRONMENT is not set";
}

TimePoint machine_started() {
  static const std::uint64_t kTick = find_process(1).value_or(RunningProcess{}).start;
  return time_of_tick(kTick);
}

}  // namespace headroom
