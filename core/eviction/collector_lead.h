#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/host/prune.h"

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

/// How much must go to stay ahead of a collector: either of these.
struct Lead {
  Bytes of_its_cache;
  std::optional<Bytes> of_anything;  ///< Nothing where the cache itself is too large.
};

/// Nothing while the collector is far from acting. All that `now` has grown by since the scan may be cache.
std::optional<Lead> lead_to_regain(const CollectedCache& cache, const Filesystem& now);

/// Prunes until its collector is far from acting, as far as holds allow. `min_age` does not yield to this.
PruneReport prune_ahead_of_collector(Host& host, const CollectedCache& cache, bool dry_run,
                                     const std::stop_token& stop);

}  // namespace headroom
