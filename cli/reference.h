#pragma once

#include "cli/commands.h"

/// The manual page and the shells' completion, made from the commands themselves so that they cannot fall behind.
/// `program` has the global options, and the commands as its subcommands.
namespace headroom {

std::string manual_page(const Command& program);
std::string bash_completion(const Command& program);
std::string zsh_completion(const Command& program);

}  // namespace headroom
