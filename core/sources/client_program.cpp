#include "core/sources/client_program.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace headroom {

ClientProgram local_client(std::vector<std::string> command) {
  return [command = std::move(command)](const std::vector<std::string>& arguments, Duration timeout) {
    Invocation invocation{.arguments = command, .folder = "/", .timeout = timeout};
    invocation.arguments.insert(invocation.arguments.end(), arguments.begin(), arguments.end());
    return run_process(invocation);
  };
}

std::string checked_output(ProcessResult result, std::string_view action) {
  if (result.exit_code == 0) return std::move(result.out);
  const std::vector<std::string_view> lines = split(trim(result.err).empty() ? result.out : result.err, '\n');
  const std::string_view said = lines.empty() ? "no reason given" : lines.back().substr(0, 400);
  const bool full = result.err.find("no space left on device") != std::string::npos;
  throw Error{full ? ErrorKind::disk_full : ErrorKind::failed, fmt::format("{} failed: {}", action, said),
              Hint{"check that the engine runs, and see its log"}};
}

}  // namespace headroom
