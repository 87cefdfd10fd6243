#pragma once

#include <optional>
#include <vector>

#include "core/planner/placement/plan.h"
#include "core/planner/sizes/history.h"

namespace headroom {

/// What a build was seen to take.
struct MeasuredRun {
  TimePoint time;
  Bytes peak;  ///< Added, over all filesystems.
  std::optional<Bytes> memory;
  std::optional<Duration> duration;
  bool filled_disk = false;
};

/// The records to add to the history after the builds of `plan` have run on its runner.
///
/// Bases and contexts were known, so the difference between the peak and the plan is put down to the steps whose size
/// was not, in proportion. Sizes of layers carry over to other engines and outputs, which a peak would not. `after`, a
/// plan for the same request made once the build has ended, gives better proportions from the builder's new records.
std::vector<BuildRecord> learn(const Plan& plan, const MeasuredRun& run, const Plan* after = nullptr);

}  // namespace headroom
