#pragma once

#include "agent/room_notices.h"
#include "agent/watch.h"
#include "base/worker.h"
#include "core/host/desk.h"
#include "core/host/sampler.h"

namespace headroom {

/// The agent's care for jobs: it samples and measures them. Safe from any thread.
class Foreman {
 public:
  Foreman(const Desk& desk, Watch& watch, bool dry_run);

  void sample_soon();
  /// A job may be about to start, which no sample has found yet.
  void expect_commands();
  /// After each scan, by whoever has the host.
  void observe(Host& host, const Inventory& inventory);
  void after_prune() { notices_.after_prune(); }
  bool has_room() const { return notices_.has_room(); }

 private:
  void sample();
  void look_out(const std::stop_token& stop);

  const Desk& desk_;
  Watch& watch_;
  RoomNotices notices_;
  std::string scan_trouble_;

  std::optional<JobBook> book_;
  Sampler sampler_{*desk_.brake};
  bool recalled_ = false;

  Worker sampling_;
  Worker lookout_;
};

}  // namespace headroom
