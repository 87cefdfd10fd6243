#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "core/eviction/brake/census_taker.h"
#include "core/eviction/brake/paused_writers.h"
#include "core/eviction/executor.h"

namespace headroom {

/// Follows who writes to the disks, on a thread of its own, and pauses them when one is about to fill. It prunes
/// nothing itself, and never waits for whoever does. Safe from any thread.
class Brake {
 public:
  /// In a `dry_run` it only counts writes.
  Brake(const Config& config, bool dry_run);

  /// `want_room` is called, and must return at once, when a prune should begin. Set an empty one before it dangles.
  void on_shortage(std::function<void()> want_room);

  /// Takes the filesystems and engines of a scan as those to follow.
  void adopt(const Inventory& inventory);
  void set_leases(const std::vector<Lease>& leases);
  /// On a Kubernetes node. `layers_on` is the id of the filesystem that has the containers' writable layers.
  void set_pods(std::shared_ptr<const NodePods> pods, const std::string& layers_on);
  /// While another headroom brakes on this host, this one does not.
  void stand_by(bool standing_by);

  /// What a prune should make available there, if anything.
  std::optional<Room> room_for(const Filesystem& filesystem);
  /// The least that must stay available there, so that ballast is not made at a writer's cost.
  Space floor_for(const Filesystem& filesystem);
  /// For the host that it brakes on.
  BrakeLink link();
  /// Whether it has released ballast since the last call.
  bool took_ballast() { return took_ballast_.exchange(false); }

  /// Runs a prune that uses `room_for`, and learns from its end whether waiting for it still helps.
  PruneReport watch_prune(const std::function<PruneReport()>& prune);

  /// Gives a running job its peaks and pauses. With `afresh`, it first takes in what has only just happened.
  void report_to(Lease& lease, bool afresh);
  /// The latest, oldest first.
  std::vector<Pause> pauses();

 private:
  void run(const std::stop_token& stop);
  /// Returns how long until the next look.
  Duration look(bool census_due);
  void take_census();
  void take_in_scan(const Lease& pod);
  void act_on(DiskBrake& disk);
  bool is_paused(const std::string& writer) const { return paused_ && paused_->holds(writer); }
  void note_who_met_the_end(const DiskBrake& disk);
  void note_trouble(const std::string& what);

  const Config& config_;
  const bool dry_run_;
  const Stopwatch clock_;
  const Freezer freezer_;

  std::atomic<bool> took_ballast_{false};
  std::mutex mutex_;
  std::function<void()> want_room_;
  CensusTaker census_{freezer_};
  Tally tally_;
  std::optional<PausedWriters> paused_;  ///< None where nothing can or may be paused.
  bool prepared_ = false;
  bool standing_by_ = false;
  std::map<std::string, DiskBrake> disks_;
  std::map<Path, std::string> job_disks_;  ///< The ids of the mounts that leases name.
  std::vector<Lease> leases_;
  std::map<std::int64_t, Duration> active_;         ///< When each job last wrote, or had an engine at work.
  std::set<std::pair<Party, std::string>> filled_;  ///< Jobs that were writing when a disk filled, with that disk.
  Duration counted_{};
  Duration census_took_{};
  int pruning_ = 0;
  bool removing_ = false;
  Duration prune_began_{};
  Duration prune_ended_{};
  std::string trouble_;

  std::jthread thread_;
};

/// Whether the brake works there. The kernel counts no writes to tmpfs, and a network filesystem can hang.
bool counts_writes(const Filesystem& filesystem);

/// Why this process cannot see what others write, with the remedy.
std::optional<std::string> why_writes_are_hidden();

}  // namespace headroom
