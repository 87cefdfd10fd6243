#pragma once

#include <atomic>

#include "agent/disk_watcher.h"
#include "base/worker.h"
#include "core/host/job_context.h"

namespace headroom {

/// Runs the operator's commands when the host runs out of room, and when it has room again. Safe from any thread.
class RoomNotices {
 public:
  RoomNotices(const JobContext& context, DiskWatcher& disks, bool dry_run);

  /// Once, so that an agent which restarts while the runner is offline still brings it back.
  void recall(Ledger& ledger);
  /// If a filesystem is still below its low watermark, the host can no longer make room.
  void after_prune();
  void look_for_recovery();
  bool has_room() const { return !no_room_; }

 private:
  void tell_operator(const std::stop_token& stop);
  bool is_below_low_watermark(double margin);

  const JobContext& context_;
  DiskWatcher& disks_;
  const bool dry_run_;
  std::atomic<bool> no_room_{false};  ///< As it should be told.
  std::atomic<bool> told_no_room_{false};
  Worker notifier_;
};

}  // namespace headroom
