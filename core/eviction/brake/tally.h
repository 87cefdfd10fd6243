#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/eviction/brake/builds.h"

namespace headroom {

/// How one filesystem changed between two censuses.
struct Change {
  std::string disk;
  Space before;
  Space after;
  bool has_engine = false;
  bool pruned = false;  ///< A prune ran meanwhile, so the figures hide what was written.
};

/// Puts the growth of the disks down to the builds and jobs that caused it, passing files included. Only what the
/// kernel has charged to their own processes counts, so other writers do not. Touches neither disk nor clock.
class Tally {
 public:
  struct Figures {
    Space level;  ///< What it has on the disk now.
    Space peak;
  };

  void count(const Census& census, const std::vector<Change>& changes, const std::vector<Lease>& leases, Duration now);

  /// Puts what a scan has measured of a pod in the place of what was counted, so that errors do not add up.
  void correct(std::int64_t lease, const std::string& disk, Space level) { disks_[disk].levels[lease] = level; }

  Builds& builds() { return builds_; }
  /// Of a job, with the commands that it runs under leases of their own.
  Figures of_job(std::int64_t lease, const std::string& disk) const;
  /// Of a writer: its build's, its job's, or its own.
  Bytes level_of(const std::string& key, const Writer& writer, const std::string& disk);
  /// What the engines wrote there since the census before.
  Bytes by_engines(const std::string& disk) const {
    return disks_.contains(disk) ? disks_.at(disk).by_engines : Bytes{};
  }

 private:
  struct Disk {
    std::map<Party, Space> levels;  ///< Outside builds that are under way.
    std::map<Party, Figures> jobs;
    std::map<std::string, Bytes> writers;
    Bytes spare;  ///< Growth that the counters had not shown yet.
    Bytes by_engines;
    Bytes left_by_pods;  ///< What ended pods have written, and the kubelet has yet to delete.
  };

  void count_engines(const Census& census, const std::string& id, Space gain);
  void take_off(const std::string& id, Bytes deleted);
  void sum_up(const std::string& id, const std::vector<Lease>& leases);

  Builds builds_;
  std::map<std::string, Disk> disks_;
  std::map<Party, Party> parents_;
};

}  // namespace headroom
