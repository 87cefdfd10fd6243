#pragma once

#include <string>
#include <vector>

#include "core/config/config.h"
#include "core/eviction/replay/cleaners.h"

namespace headroom {

/// How a trace went under one policy.
struct ReplayOutcome {
  std::string policy;
  Effort first_time;  ///< The same under every policy.
  Effort again;       ///< Lost to removals.
  std::size_t jobs_not_fitted = 0;
};

/// A job that does not fit is counted, and runs all the same once the oldest items have been cleared for it, so that
/// failing never looks cheaper than running.
ReplayOutcome replay(const Trace& trace, Bytes disk_size, const Config& config, const Cleaner& cleaner);

struct Comparison {
  Bytes disk;
  std::vector<ReplayOutcome> outcomes;
};

/// Under headroom, LRU with BuildKit's collection, and pruning everything.
Comparison compare_policies(const Trace& trace, Bytes disk_size, const Config& config);

/// What a host has for its items: the space that they take, and what is available beside them.
Bytes room_for_items(const Inventory& inventory);

}  // namespace headroom
