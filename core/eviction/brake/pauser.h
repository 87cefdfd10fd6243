#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/eviction/brake/thaw_guard.h"
#include "model/lease.h"
#include "os/freezer.h"

namespace headroom {

/// Holds groups of processes still, under the eyes of a `ThawGuard`. For one thread at a time.
class Pauser {
 public:
  /// Releases what an earlier headroom left paused.
  explicit Pauser(const Freezer& freezer);
  ~Pauser();

  /// Starts the guard now, which in a pod takes too long to be left to the first pause. Throws if it cannot.
  void prepare();
  /// Makes these the processes that the group holds. Throws if one of them cannot be paused, after pausing the rest.
  void pause(const std::string& group, const std::vector<ProcessId>& processes);
  void resume(const std::string& group);
  bool holds(const std::string& group) const { return groups_.contains(group); }

  /// Call it several times a second. It keeps the guard patient, lets killed processes die, and forgets the groups
  /// that the guard has released.
  void tend();

 private:
  struct Group {
    std::map<Path, Fd> cgroups;
    std::set<pid_t> processes;
    std::string name;  ///< Of each of its cgroups.
  };

  void add(const ProcessId& process, Group& group) const;

  const Freezer& freezer_;
  const std::string prefix_;
  ThawGuard guard_{prefix_};
  std::map<std::string, Group> groups_;
  std::uint64_t made_ = 0;
  Stopwatch since_tended_;
};

}  // namespace headroom
