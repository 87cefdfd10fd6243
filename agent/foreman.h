#pragma once

#include <atomic>

#include "agent/watch.h"
#include "agent/worker.h"
#include "core/jobs/desk.h"
#include "core/jobs/sampler.h"

namespace headroom {

/// The agent's care for jobs: it samples them, and runs the operator's commands when the host runs out of room and
/// when it has room again. Safe from any thread.
class Foreman {
 public:
  Foreman(const Desk& desk, Watch& watch, bool dry_run);

  void sample_soon();
  /// A job may be about to start, which no sample has found yet.
  void expect_commands();
  /// After each scan, by whoever has the host.
  void observe(Host& host, const Inventory& inventory);
  /// If a filesystem is still below its low watermark, the host can no longer make room.
  void after_prune();
  bool has_room() const { return !no_room_; }

 private:
  void sample();
  void look_out(const std::stop_token& stop);
  void tell_operator(const std::stop_token& stop);
  bool is_below_low_watermark(double margin);

  const Desk& desk_;
  Watch& watch_;
  const bool dry_run_;
  std::atomic<bool> no_room_{false};  ///< As it should be told.
  std::string scan_trouble_;

  std::optional<JobBook> book_;
  Sampler sampler_;
  bool recalled_ = false;
  std::atomic<bool> told_no_room_{false};

  Worker teller_;
  Worker sampling_;
  Worker lookout_;
};

}  // namespace headroom
