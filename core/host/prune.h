#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "core/eviction/collector_lead.h"
#include "core/eviction/plan.h"
#include "core/eviction/room.h"
#include "core/host/host.h"

namespace headroom {

struct PruneRequest {
  /// Asked of each filesystem that holds a source.
  std::function<Room(const Inventory::FilesystemFacts&)> room;
  bool dry_run = false;
  std::string only_cache_of;  ///< If set, nothing goes but the cache records of the source with this name.
};

/// Scans, plans and removes, then plans again if the filesystems fall short of what the plan promised. Ballast that
/// it had to release is put back.
PruneReport prune(Host& host, const PruneRequest& request, const std::stop_token& stop = {});

/// Prunes until its collector is far from acting, as far as holds allow. `min_age` does not yield to this.
PruneReport prune_ahead_of_collector(Host& host, const CollectedCache& cache, bool dry_run,
                                     const std::stop_token& stop);

}  // namespace headroom
