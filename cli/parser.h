#pragma once

#include <span>

#include "cli/commands.h"

namespace headroom {

/// Runs the command that the arguments name, or answers `--help` and `--version`. Bad usage throws.
Reply dispatch(const Command& program, std::span<char*> argv);

}  // namespace headroom
