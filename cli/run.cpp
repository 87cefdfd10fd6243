#include "cli/commands.h"
#include "commands/job_client.h"
#include "commands/measured_run.h"

namespace headroom {

Command run_command() {
  using Takes = Option::Takes;
  std::vector<Option> options = need_options();
  options.insert(options.end(), {{"--serial", "Build one platform at a time, then merge"},
                                 {"--history", "Learn from the builds in this file, and add this one to the last",
                                  Takes::many, "FILE"},
                                 {"--offline", "Plan without the network"},
                                 {"COMMAND", "After --, the command and its arguments", Takes::many}});
  return {
      "run", "Make room for a command, run it, and learn what it takes",
      "headroom run --serial -- docker buildx build --platform linux/amd64,linux/arm64 -t example.com/app:1 --push .",
      options, [](const Arguments& arguments) {
        const std::vector<std::string> command = arguments.all("COMMAND");
        if (command.empty()) throw Error{ErrorKind::usage, "there is no command to run", Hint{"put it after --"}};
        const int code =
            arguments.has("--serial") ? run_serially(arguments, command) : run_measured(arguments, {command}).exit_code;
        return Reply{.exit_code = static_cast<ExitCode>(code)};
      }};
}

}  // namespace headroom
