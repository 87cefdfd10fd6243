#pragma once

#include <mutex>
#include <optional>

#include "agent/registry/traffic.h"
#include "core/reports/overview.h"

namespace headroom {

/// What the agent last knew, so that the page, the metrics and the health check never wait for a scan or cause one.
/// It outlives reloads, as counters must. Safe from any thread.
class Monitor {
 public:
  explicit Monitor(bool dry_run = false) : dry_run_{dry_run} {}

  /// After each scan, by whoever has the host.
  void observe(Host& host, const Inventory& inventory);
  /// At each of the main thread's looks.
  void note_look(std::vector<Lease> leases, const std::vector<Pause>& pauses, bool has_room);

  registry::Traffic& traffic() { return traffic_; }

  /// With the disks' figures, the jobs and the traffic of now. Nothing before the first scan.
  std::optional<Overview> overview();
  /// Found anew when it is asked for, but no more often than costs a twentieth of the time.
  Benefit benefit(const Overview& overview);
  /// Why the agent cannot be relied on to make room, if so.
  std::optional<std::string> trouble();
  bool has_room() const { return has_room_; }
  bool dry_run() const { return dry_run_; }

 private:
  const bool dry_run_;
  registry::Traffic traffic_;
  std::atomic<bool> has_room_{true};
  TimePoint counted_until_ = wall_time();  ///< Removals up to this time are in the counts, or older than the agent.

  std::mutex mutex_;
  std::optional<Overview> overview_;
  std::vector<Lease> leases_;
  std::vector<Pause> pauses_;
  std::map<std::string, Overview::Paused> paused_;
  Stopwatch since_look_;
  Stopwatch since_scan_;

  std::mutex benefit_mutex_;
  Benefit benefit_;
  Duration benefit_took_{};
  Stopwatch since_benefit_;
};

}  // namespace headroom
