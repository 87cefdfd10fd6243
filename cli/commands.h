#pragma once

#include <functional>
#include <string>
#include <vector>

#include "commands/arguments.h"

namespace headroom {

struct Command {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<Option> options;
  std::function<Reply(const Arguments&)> run;  ///< `main` prints the reply, or the error thrown.
  std::vector<Command> subcommands;            ///< If there are any, one must be named, and runs in place of `run`.
};

/// Each is in the file of its name.
std::vector<Command> disk_commands();
std::vector<Command> build_commands();
std::vector<Command> job_commands();
std::vector<Command> operator_commands();

/// The whole command line: the global options, and every command.
Command program();

}  // namespace headroom
