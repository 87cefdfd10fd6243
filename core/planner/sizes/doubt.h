#pragma once

#include <vector>

#include "core/planner/sizes/demand.h"

namespace headroom {

/// The step or layer whose guessed size adds most to the peak on this runner: over all platforms, with the engine's
/// copies of it, and with the later steps whose sizes are derived from it. Null if nothing is guessed.
const Payload* most_at_stake(const std::vector<const Demand*>& demands, const Runner& runner);

}  // namespace headroom
