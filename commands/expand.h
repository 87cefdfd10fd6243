#pragma once

#include "commands/arguments.h"

namespace headroom {

Reply run_expand(const Arguments& arguments);

}  // namespace headroom
