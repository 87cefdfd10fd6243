#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.h"
#include "core/eviction/brake/decision.h"
#include "core/eviction/brake/pulls.h"
#include "core/eviction/brake/tally.h"
#include "core/eviction/room.h"
#include "store/state/ballast.h"

namespace headroom {

/// What the brake knows of one filesystem, and what it concludes. It pauses nothing itself. Times are on one steady
/// clock.
class DiskBrake {
 public:
  DiskBrake(const Config& config, Inventory::FilesystemFacts facts);

  Inventory::FilesystemFacts filesystem;
  std::vector<Path> manifests;  ///< The folders in which pulls to it show first.

  /// Whether it has changed by enough since the last census to ask who wrote.
  bool has_moved() const;
  /// The change since the last call, from figures that are read now.
  Change take_change(bool pruned);
  /// After each census. `paused` has the writers that stand still for its sake, with since when.
  void judge(const Census& census, Tally& tally, const std::vector<Lease>& leases,
             const std::map<std::string, Duration>& paused, Duration now);
  /// A prune that began at `began` has found nothing more to remove.
  void note_nothing_left(Duration began, std::string obstacles);

  const Braking& braking() const { return braking_; }
  /// What is available beyond what it takes to let all writers go on.
  Space slack() const { return filesystem.available - squeeze_.needed(); }
  /// Whether no prune has yet looked at the shortage as it is now.
  bool is_news_since(Duration time) const { return changed_ > time; }
  /// What a prune should make available, if anything.
  std::optional<Room> room() const;
  /// Whether a write that cannot be paused is about to meet the end of the disk.
  bool needs_ballast() const;
  /// What its writers need, while it has any.
  Space floor() const { return room() ? squeeze_.needed() + squeeze_.line : Space{}; }
  bool is_let_go(const std::string& key) const { return seen_.contains(key) && seen_.at(key).let_go; }
  /// Whether a write is likely to have failed since the census before.
  bool has_filled() const { return is_full(filesystem) || filesystem.available.bytes < std::min(last_rise_, mib(32)); }
  bool is_contested() const { return squeeze_.contenders.size() > 1; }

  /// See `Pause::cause`.
  std::string cause() const;
  std::string why_short() const;
  std::string why_let_go() const;

 private:
  struct Seen {
    double recent = 0;  ///< Its bytes, each counting less the longer ago it was written.
    Duration wrote{};
    bool forgiven = false;
    bool let_go = false;
  };

  void follow_writes(const Census& census, const Tally& tally, Duration now);
  std::vector<Contender> find_contenders(const Census& census, Tally& tally, const std::vector<Lease>& leases,
                                         const std::map<std::string, Duration>& paused, Duration now);
  /// What may end and leave room, each by a name that lasts as long as it does.
  std::set<std::string> find_hopes(const Census& census, Tally& tally, const std::vector<Lease>& leases) const;
  void keep_to_limit(const std::map<std::string, Duration>& paused, Duration now);

  const Config& config_;
  Space used_at_census_;
  Bytes last_rise_;
  Pulls pulls_;
  std::map<std::string, Seen> seen_;
  double recent_growth_ = 0;
  double recent_by_engines_ = 0;
  std::set<std::string> present_;  ///< Builds and jobs.
  Squeeze squeeze_;
  Braking braking_;
  std::string obstacles_;
  bool over_limit_ = false;
  Bytes most_available_;
  Duration judged_{};
  Duration changed_{};
  Duration departed_ = -std::chrono::hours{1};
  Duration improved_{};
};

}  // namespace headroom
