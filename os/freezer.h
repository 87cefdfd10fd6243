#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace headroom {

/// The cgroup freezer, v1 or v2.
///
/// headroom freezes only cgroups of its own, each made inside the one that the processes are in. So their limits stay,
/// the engine does not take a container for paused and refuse `docker exec`, some of its processes can be spared, and
/// whoever finds a cgroup with such a name knows that it may be thawed.
class Freezer {
 public:
  static constexpr std::string_view kPrefix = "headroom-paused-";

  /// Takes a hierarchy that it can write to. A host that has both keeps its containers in v1.
  Freezer();

  /// Why this process cannot pause anything, with the remedy.
  const std::optional<std::string>& problem() const { return problem_; }
  int version() const { return version_; }

  /// A process's cgroup as "/docker/ID", or the one that it has been paused out of. Empty if it has ended.
  std::string cgroup_of(pid_t pid) const;
  Path folder_of(const std::string& cgroup) const;

  /// Makes a frozen cgroup. It counts as abandoned once the descriptor is closed.
  Fd make_frozen(const Path& folder) const;
  /// False if the process has ended or the cgroup has gone.
  static bool move(pid_t pid, const Path& folder);
  static std::vector<pid_t> members(const Path& folder);
  /// Lets its processes go on in the cgroup above, and removes it.
  void release(const Path& folder) const;

  /// Releases the cgroups whose maker has gone, and also those whose name begins with `own`. Returns how many.
  int release_abandoned(const std::string& own = {}) const;

 private:
  bool set_frozen(const Path& folder, bool frozen) const;

  int version_ = 2;
  Path mount_;
  Path mounted_;  ///< The cgroup that is at `mount_`.
  std::optional<std::string> problem_;
};

}  // namespace headroom
