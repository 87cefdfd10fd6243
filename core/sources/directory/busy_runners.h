#pragma once

#include <optional>
#include <string>
#include <vector>

#include "os/mounts.h"
#include "os/processes.h"

namespace headroom {

/// The folders of the GitHub Actions runners that have a job. Between two steps no process uses them, yet the job
/// needs them.
class BusyRunners {
 public:
  explicit BusyRunners(const std::vector<RunningProcess>& processes);

  /// The runner whose job needs `path`, or something in it.
  std::optional<std::string> runner_needing(const Path& path) const;

 private:
  struct Need {
    std::string place;  ///< By `MountTable::locate`.
    std::string runner;
  };

  MountTable own_mounts_;
  std::vector<Need> needs_;
};

}  // namespace headroom
