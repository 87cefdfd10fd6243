#pragma once

#include <string>
#include <vector>

#include "core/eviction/holds.h"
#include "core/eviction/policy.h"
#include "core/inventory/usage.h"

namespace headroom {

/// How much to free on each filesystem.
struct PruneGoal {
  Spaces wanted;
  /// Where `wanted` is out of reach, free only this much rather than all that may go. Empty: the same as `wanted`.
  Spaces fallback;
  /// If the rest cannot free this much, it is an emergency: holds that yield do so, as far as it takes to free
  /// `wanted`, or this much where that is out of reach. Empty: none.
  Spaces urgent;
  /// A paused job would die without this much, so items that are `too_young` go too, the older ones first. No more than
  /// `urgent`. Empty: none.
  Spaces vital;
};

struct PrunePlan {
  struct Step {
    std::size_t item = 0;
    Space freed;  ///< By this step, after those before it.
    std::string reason;
    std::size_t group = 0;  ///< Neighbouring steps with the same number were weighed together.
  };

  std::vector<Step> steps;  ///< Children before their parents.
  Spaces freed;
  Spaces missing;  ///< Of `wanted`.

  bool reaches_goal() const { return total(missing).empty(); }
};

/// Chooses what costs least to lose, and nothing that the goal could do without. Touches neither disk nor clock.
PrunePlan plan_prune(const Inventory& inventory, const Usage& usage, const Holds& holds, const PruneGoal& goal);
PrunePlan plan_prune(const Inventory& inventory, const Usage& usage, const Holds& holds, const PruneGoal& goal,
                     const Policy& policy);

}  // namespace headroom
