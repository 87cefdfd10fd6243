#pragma once

#include "oci/dockerfile.h"

namespace headroom {

/// Throws a usage error for flags or arguments that BuildKit refuses, in whichever stage they stand.
void check_instruction(const Dockerfile& file, const Instruction& instruction);

}  // namespace headroom
