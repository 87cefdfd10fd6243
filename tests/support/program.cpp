#include "tests/support/program.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace headroom::test {

// Relative to the test's own program, so that the build does not depend on where the checkout is.
Path program_path() { return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "headroom"; }
Path source_folder() { return std::filesystem::canonical(program_path().parent_path() / HEADROOM_SOURCE_DIR); }

Headroom::Headroom(const std::string& config, const Path& state) : state_{state.empty() ? scratch_ / "state" : state} {
  configure(config);
}

void Headroom::configure(const std::string& config) { put(scratch_ / "config.toml", "discover = false\n" + config); }

Invocation Headroom::invocation(const std::vector<std::string>& arguments) const {
  Invocation made{.arguments = {program_path(), "--config", scratch_ / "config.toml", "--state", state_},
                  .environment = {{"DOCKER_CONFIG", scratch_ / "docker"}},
                  .folder = scratch_.path(),
                  .timeout = std::chrono::minutes{5}};
  made.arguments.insert(made.arguments.end(), arguments.begin(), arguments.end());
  return made;
}

Json Headroom::json(std::vector<std::string> arguments, int expected_exit_code) const {
  arguments.insert(arguments.begin(), "--json");
  const ProcessResult result = run(arguments);
  const std::string name = "headroom " + join(arguments, " ");
  if (result.exit_code != expected_exit_code) {
    throw Error{ErrorKind::failed,
                fmt::format("{} ended with {}:\n{}{}", name, result.exit_code, result.err, result.out)};
  }
  return Json::parse(result.out, name);
}

}  // namespace headroom::test
