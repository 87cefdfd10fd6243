#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/eviction/brake/write_counters.h"
#include "model/engine.h"
#include "model/lease.h"

namespace headroom {

/// An engine, and the ids of the filesystems that it uses.
struct EngineDisks {
  Engine engine;
  std::string layers_on;
  std::string root_on;
};

/// Processes that are counted, and paused, together.
struct Writer {
  enum class Kind { step, container, job, pod };

  Kind kind = Kind::job;
  std::string name;
  std::int64_t job = 0;  ///< The lease of a job, a container or a pod, where that is known.
  bool exempt = false;
  std::string must_run;  ///< Why it is exempt, if that is only for now.
  /// Without those that must never be paused. Empty once it has ended.
  std::vector<ProcessId> processes;

  // Since the last look.
  Written written;
  std::set<std::string> disks;  ///< The ids of the filesystems that it went to.

  // Of a step, a container or a pod.
  EngineKind engine = EngineKind::containerd;
  std::string layers_on;
  std::string layer;              ///< The one that it writes, as `beneath` would name it.
  std::set<std::string> beneath;  ///< The layers of its root.
  Path log;                       ///< A pipe into the log of a step's build.
};

/// Whose a client of an engine is: a job's lease, or the negated number of its first process.
using Party = std::int64_t;

/// Who is at work on the host at one moment.
struct Census {
  std::map<std::string, Writer> writers;  ///< By a key that stays the same for each.
  Written by_engines;                     ///< And by all else that cannot be paused, such as their clients.
  std::set<Party> building;
  std::set<Party> fetching;  ///< Those with another command for which an engine may be writing.
};

inline std::string to_string(Writer::Kind kind) {
  constexpr std::array kNames{"step", "container", "job", "pod"};
  return kNames.at(static_cast<std::size_t>(kind));
}

}  // namespace headroom
