#pragma once

#include "commands/arguments.h"

namespace headroom {

Reply run_prune(const Arguments& arguments);

/// The toolchains that `--keep` names. Throws a usage error for a name that is none.
std::vector<std::string> read_kept(const Arguments& arguments);

/// Whether `--preset` is given. Throws a usage error for an unknown one, and on a machine that it is not for.
bool read_preset(const Arguments& arguments);

}  // namespace headroom
