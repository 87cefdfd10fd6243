#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/eviction/room.h"

/// BuildKit's own collector knows nothing of pins and leases, so headroom prunes before it would.
namespace headroom {

/// A builder that has a collector, as of a scan.
struct CollectedCache {
  std::string source;
  std::vector<Collector> rules;
  Filesystem filesystem;
  Bytes size;  ///< No less than the collector counts.
};

std::vector<CollectedCache> collected_caches(const Inventory& inventory);

/// headroom starts this part of the disk earlier than a collector, or twice this part of a small cache's limit, and
/// frees as much again.
constexpr double kLeadMargin = 0.05;

/// How much must go to stay ahead of a collector: either of these.
struct Lead {
  Bytes of_its_cache;
  std::optional<Bytes> of_anything;  ///< Nothing where the cache itself is too large.
};

/// Nothing while the collector is far from acting. All that `now` has grown by since the scan may be cache.
std::optional<Lead> lead_to_regain(const CollectedCache& cache, const Filesystem& now);

}  // namespace headroom
