#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/eviction/brake/disk_brake.h"
#include "core/eviction/brake/pauser.h"

namespace headroom {

/// Carries out what is decided for each disk, and keeps the record of it. For one thread at a time.
class PausedWriters {
 public:
  explicit PausedWriters(const Freezer& freezer) : pauser_{freezer} {}

  /// Pauses those whom `disk` names. Returns why one could not be paused, if so.
  std::optional<std::string> pause_for(const DiskBrake& disk, const Census& census, Builds& builds, Duration now);
  /// Lets those go on that stand still for it and that it no longer names, or with `all` every one of them.
  void resume_for(const DiskBrake& disk, bool all, const Census& census, Duration now);
  /// Ends the pauses of writers that have gone or that the guard has thawed, and those for a disk that has gone.
  void drop_lapsed(const Census& census, const std::map<std::string, DiskBrake>& disks, Duration now);
  /// After each census.
  void keep_records(const Builds& builds, Duration now);
  /// See `Pauser::prepare`.
  void prepare() { pauser_.prepare(); }
  /// See `Pauser::tend`.
  void tend() { pauser_.tend(); }

  bool any() const { return !held_.empty(); }
  bool holds(const std::string& writer) const { return held_.contains(writer); }
  /// Those that stand still for a disk, with since when.
  std::map<std::string, Duration> on(const std::string& disk) const;
  /// The latest, oldest first.
  const std::vector<Pause>& records() const { return records_; }

 private:
  struct Held {
    std::string disk;
    Duration since{};
    Pause record;
  };

  void resume(const std::string& key, const DiskBrake* disk, const Census& census, Duration now);

  Pauser pauser_;
  std::map<std::string, Held> held_;
  std::vector<Pause> records_;
  std::map<TimePoint, std::uint64_t> builds_;  ///< By `Pause::since`, as a build's job may become known only later.
};

}  // namespace headroom
