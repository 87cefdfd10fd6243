#pragma once

#include <functional>
#include <span>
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

/// Runs the command that the arguments name, or answers `--help` and `--version`. Bad usage throws.
Reply dispatch(const Command& program, std::span<char*> argv);

std::string manual_page(const Command& program);
std::string bash_completion(const Command& program);
std::string zsh_completion(const Command& program);

}  // namespace headroom
