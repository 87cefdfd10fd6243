#pragma once

#include "commands/arguments.h"

namespace headroom {

Reply run_cache_setup(const Arguments& arguments);

}  // namespace headroom
