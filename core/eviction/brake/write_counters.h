#pragma once

#include <map>
#include <optional>
#include <string>

#include "os/freezer.h"
#include "os/process_tree.h"

namespace headroom {

/// What the kernel has charged to a process, on any disk.
struct Written {
  Bytes bytes;
  Bytes dropped;  ///< What it deleted before that had reached the disk.

  Written& operator+=(Written more) { return *this = {bytes + more.bytes, dropped + more.dropped}; }
  friend Written operator-(Written a, Written b) { return {a.bytes - b.bytes, a.dropped - b.dropped}; }
};

/// The host's processes with their counters of writes, made to be read many times a second.
class WriteCounters {
 public:
  struct Process : ProcessFacts {
    std::string cgroup;
    std::string writer;    ///< For the caller: whose it was at the last look.
    bool settled = false;  ///< It is old enough to have its last name, cgroup and root.

   private:
    friend WriteCounters;
    struct Counted {
      Written written;
      std::string writer;
    };

    Stopwatch since_read_;
    std::optional<Written> counted_;
    std::optional<Written> latest_;
    /// What its children left it. One that nobody reads, such as a step's runc, leaves that to its own parent in turn.
    Counted passed_through_;
    Written inherited_;  ///< Of children that have ended, and already counted as theirs.
    int inherited_looks_ = 0;
    std::string last_heir_of_;
  };

  explicit WriteCounters(const Freezer& freezer) : freezer_{freezer} {}

  /// Reads the counters, and finds the processes that have come and gone.
  void refresh();
  std::map<pid_t, Process>& all() { return processes_; }
  const Process* parent_of(const Process& process) const;

  /// What a process had written at the last refresh since the last call for it, with its children that ended unseen.
  struct News {
    Written written;
    std::string by;  ///< The `writer` of a child that has just ended, whose last writes these are likely to be.
  };
  News read(Process& process);

 private:
  void bequeath(const Process& ended, std::map<pid_t, Process>& living) const;

  const Freezer& freezer_;
  std::map<pid_t, Process> processes_;
  TimePoint refreshed_ = wall_time();
  TimePoint refreshed_before_ = refreshed_;
};

}  // namespace headroom
