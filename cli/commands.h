#pragma once

#include <vector>

#include "cli/command.h"

namespace headroom {

/// In the order of `--help`. Each is defined in the file of its name.
inline std::vector<Command> all_commands() { return {}; }

}  // namespace headroom
