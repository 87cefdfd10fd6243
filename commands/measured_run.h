#pragma once

#include <functional>
#include <string>
#include <vector>

#include "commands/arguments.h"
#include "model/lease.h"

namespace headroom {

struct RunOptions {
  std::vector<std::string> command;
  bool release = false;          ///< Afterwards, what it alone made may be pruned at once.
  std::vector<JobDisk> sibling;  ///< The disks of a run that is likely to have taken as much.
  bool again = false;            ///< That run was its own, and died. It then waits for more than `--need`.
  /// Called if the build does not fit, or has died of a full disk. Returns whether the caller will run it in parts, and
  /// may throw the reason why not.
  std::function<bool()> divide;
};

struct RunResult {
  int exit_code = 0;
  std::optional<Lease> lease;
  bool interrupted = false;
  bool divided = false;  ///< It is for the caller to run in parts.
};

/// Plans, leases, makes room, runs, measures and learns. Only a `--need` that cannot be met keeps the command from
/// running.
RunResult run_measured(const Arguments& arguments, const RunOptions& options);

}  // namespace headroom
