#pragma once

#include <vector>

#include "core/planner/sizes/demand.h"
#include "core/planner/sizes/runner.h"

namespace headroom {

/// What some work adds to a runner at its worst moment.
struct Footprint {
  std::vector<Estimate> disks;
  Bytes download;

  Estimate total() const;
};

/// Applies the copy rules of the runner's engine. The demands run side by side, so their peaks add up; what they have
/// in common counts once, and what the engine has already counts nothing. Each result is also loaded into
/// `kind_nodes` nodes.
Footprint footprint(const std::vector<const Demand*>& demands, const Runner& runner, std::uint64_t kind_nodes = 0);

}  // namespace headroom
