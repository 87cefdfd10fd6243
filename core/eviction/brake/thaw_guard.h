#pragma once

#include <sys/types.h>

#include <string>

#include "base/files.h"

namespace headroom {

/// A process of its own that thaws what this one has paused, should this one die or fall silent. In a pod it
/// leaves the container's cgroups, and so outlives the container and the pod.
class ThawGuard {
 public:
  /// As `ps` shows it. It does not contain "headroom", so that `pkill headroom` leaves it to do its work.
  static constexpr const char* kName = "thaw-guard";

  /// `cgroups` is what the names of this process's paused cgroups begin with.
  explicit ThawGuard(std::string cgroups) : cgroups_{std::move(cgroups)} {}
  ThawGuard(const ThawGuard&) = delete;
  ThawGuard& operator=(const ThawGuard&) = delete;
  ~ThawGuard();

  /// Call it before pausing, and then at least once a second. Starts the guard if need be, or throws.
  void report_pausing();
  /// Nothing is paused, so silence means nothing.
  void report_idle();
  pid_t pid() const { return pid_; }

 private:
  bool send(char sign) const;
  void end();

  std::string cgroups_;
  Fd socket_;
  pid_t pid_ = 0;
};

/// The guard's own side, which reads those reports from its standard input until that ends.
void run_thaw_guard(const std::string& cgroups);

}  // namespace headroom
