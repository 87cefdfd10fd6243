#pragma once

#include <atomic>

#include "agent/worker.h"
#include "store/cache/cache.h"

namespace headroom::registry {

/// The cache's background work: deduplicating what came in, and collecting what nothing needs.
///
/// It gives way to jobs twice. Work starts in a lull, unless it has waited for long; and it runs at low priority.
class Upkeep {
 public:
  explicit Upkeep(Cache& cache);

  /// Tells of a request or of bytes on the move. Cheap, and safe from any thread.
  void note_transfer() { transferred_.store(true, std::memory_order_relaxed); }

  /// Starts whatever is due, and does not wait for it. Call it from one thread, a few times a second.
  void tick(bool jobs_running);

 private:
  void deduplicate(const std::stop_token& stop);
  void collect(const std::stop_token& stop);

  Cache& cache_;
  std::atomic<bool> transferred_{false};
  std::atomic<bool> may_deduplicate_{false};
  std::atomic<bool> backlog_{true};  ///< Blobs may be waiting, at first from the agent's last run.

  Stopwatch since_busy_;
  Stopwatch backlog_age_;
  Stopwatch since_collection_;

  Worker deduplicator_;
  Worker collector_;
};

}  // namespace headroom::registry
