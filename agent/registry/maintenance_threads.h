#pragma once

#include <atomic>

#include "agent/registry/traffic.h"
#include "base/worker.h"
#include "core/config/config.h"
#include "store/cache/cache.h"

namespace headroom::registry {

/// The cache's background work: deduplicating what came in, collecting what nothing needs, and keeping its limit.
///
/// It gives way to jobs twice. Work starts in a lull, unless it has waited for long or room is short; and it runs at
/// low priority.
class MaintenanceThreads {
 public:
  MaintenanceThreads(Cache& cache, const Config& config, Path state_folder);

  /// Starts whatever is due, and does not wait for it. Call it from one thread, a few times a second.
  void tick(Traffic& traffic, bool jobs_running);

 private:
  void deduplicate(const std::stop_token& stop);
  void collect(const std::stop_token& stop);

  Cache& cache_;
  const Config& config_;
  const Path state_folder_;
  std::atomic<bool> changed_{false};  ///< The cache takes less than it did.
  std::atomic<bool> may_deduplicate_{false};
  std::atomic<bool> backlog_{true};  ///< Blobs may be waiting, at first from the agent's last run.
  std::atomic<bool> may_have_grown_{false};
  std::atomic<bool> collection_due_{false};
  bool has_warned_ = false;  ///< For the collector. Trouble is logged once for as long as it lasts.

  bool crowds_disk_ = false;

  Stopwatch since_weighing_;
  Stopwatch since_busy_;
  Stopwatch backlog_age_;
  Stopwatch since_collection_;
  Stopwatch since_trimming_;

  Worker deduplicator_;
  Worker collector_;
};

}  // namespace headroom::registry
