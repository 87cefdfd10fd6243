#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/planner/placement/plan.h"
#include "core/planner/sizes/request.h"
#include "core/planner/sizes/workload.h"

namespace headroom {

/// What the guesses in an estimate are taken to come to.
enum class Scenario {
  least,  ///< Their least: what is impossible then, is impossible.
  high,   ///< What the verdict is for.
  worse,  ///< Twice that.
};

Space needed(const Estimate& estimate, Scenario scenario);

/// The machines to choose from.
struct RunnerChoices {
  std::optional<Runner> here;
  std::vector<Space> prunable;  ///< On each of its disks.
  std::vector<Runner> pool;     ///< Empty: runners are the size of `here`, and native to their part.
  std::optional<Bytes> pull_rate;
};

struct Placement {
  Verdict verdict = Verdict::impossible;
  std::vector<std::string> reasons;
  std::vector<PlannedJob> jobs;
};

/// The platform of the runner that a part gets where there is no pool.
Platform stand_in_platform(const Platform& part, bool for_ci);

/// Decides where builds run. With `apart`, each gets a job of its own even if they fit together. Touches neither disk,
/// network nor clock.
Placement place(const std::vector<PlatformBuild>& builds, const RunnerChoices& choices, const PlanRequest& request,
                Scenario scenario, bool apart = false);

}  // namespace headroom
