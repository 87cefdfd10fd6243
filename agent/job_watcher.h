#pragma once

#include "agent/disk_watcher.h"
#include "agent/room_notices.h"
#include "base/worker.h"
#include "core/host/job_context.h"
#include "core/host/sampler.h"

namespace headroom {

/// The agent's care for jobs: it samples and measures them. Safe from any thread.
class JobWatcher {
 public:
  JobWatcher(const JobContext& context, DiskWatcher& disks, bool dry_run);

  void sample_soon();
  /// A job may be about to start, which no sample has found yet.
  void expect_commands();
  /// After each scan, by whoever has the host.
  void observe(Host& host, const Inventory& inventory);
  void after_prune() { notices_.after_prune(); }
  bool has_room() const { return notices_.has_room(); }

 private:
  void sample();
  void find_clients(const std::stop_token& stop);

  const JobContext& context_;
  DiskWatcher& disks_;
  RoomNotices notices_;
  std::string scan_trouble_;

  std::optional<Ledger> ledger_;
  Sampler sampler_{*context_.brake};
  bool recalled_ = false;

  Worker sampling_;
  Worker client_finder_;
};

}  // namespace headroom
