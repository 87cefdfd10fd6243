#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <vector>

#include "core/eviction/plan.h"
#include "core/sources/source.h"

namespace headroom {

struct Execution {
  std::vector<RemovalRecord> removed;
  std::vector<RemovalRecord> left;  ///< With why each was left as its reason.
  std::vector<std::string> warnings;
};

/// How prunes and the brake keep each other informed. Both may be empty.
struct BrakeLink {
  std::function<bool()> steps_paused;       ///< See `Source::ask_brake_by`.
  std::function<void(bool)> note_removing;  ///< Called before and after each run of removals.
};

/// Where a plan is carried out.
struct PruneSite {
  const Config& config;
  Path state_folder;
  std::vector<std::shared_ptr<Source>> sources;  ///< Those of the inventory, in its order.
  BrakeLink brake;
};

/// Carries out a plan made from the sources' last survey, and returns once the filesystems show the result. Each source
/// rechecks its items; one that fails costs only its own. Ballast is released as needed, and not put back.
Execution execute(const PrunePlan& plan, const Inventory& inventory, const PruneSite& site,
                  const std::stop_token& stop);

/// A step as the history and the output have it.
RemovalRecord record_of(const PrunePlan::Step& step, const Inventory& inventory);

}  // namespace headroom
