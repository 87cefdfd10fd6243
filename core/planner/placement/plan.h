#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/planner/sizes/demand.h"
#include "core/planner/sizes/runner.h"
#include "store/state/ledger.h"

namespace headroom {

enum class Verdict { fits, prune, split, impossible, unknown };

std::string_view to_string(Verdict verdict);

/// One target's share of the work on one runner.
struct PlannedJob {
  std::size_t spec = 0;
  std::vector<Platform> platforms;
  std::string runner;
  std::vector<std::string> labels;  ///< Empty without a pool.
  Platform runner_platform;
  std::vector<Platform> emulated;  ///< Those that it needs an emulator for.
  std::optional<Estimate> peak;
  std::optional<Duration> time;  ///< From pull rates and earlier runs, where there are any.
};

/// What a build will need, and where it can run.
struct Plan {
  struct Build {
    std::size_t spec = 0;
    Demand demand;
    std::optional<Estimate> peak;  ///< Alone on `runner`. Nothing where a base's size is not known.
  };
  struct Skipped {
    std::size_t spec = 0;
    Platform platform;
    std::string reason;
  };

  Verdict verdict = Verdict::unknown;
  bool hangs_on_assumption = false;
  std::vector<std::string> reasons;
  std::vector<std::string> warnings;

  std::vector<BuildSpec> specs;
  std::vector<Build> builds;
  std::vector<Skipped> skipped;
  std::vector<PlannedJob> jobs;  ///< Empty for `impossible`.

  Runner runner;                        ///< This host or the what-if; with only a pool, its first runner.
  std::optional<Estimate> peak;         ///< All builds together on `runner`.
  std::vector<Estimate> disks;          ///< The same by disk, as far as it is known.
  std::set<std::string> relies_on;      ///< The chain IDs, blobs and cache records there that it counts on.
  std::vector<RemovalRecord> removals;  ///< For `prune`.
};

}  // namespace headroom
