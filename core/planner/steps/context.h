#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/planner/steps/build_graph.h"

namespace headroom {

/// The text of a Dockerfile or a .dockerignore, or nothing if there is no such file. Refuses one whose lines end in CR
/// alone, which a builder would take for a single line.
std::optional<std::string> read_build_file(const Path& path);

/// What some files of a build context take once a builder has copied them.
struct ContextSize {
  Space on_disk;
  Space archives_unpacked;           ///< What the tar archives among them hold.
  Bytes archives;                    ///< The size of those archives themselves.
  Bytes compressed;                  ///< As a gzip layer, judged by samples.
  TimePoint changed;                 ///< The latest change to any of them.
  std::vector<std::string> missing;  ///< Sources without wildcards that do not exist.
};

/// Reads build contexts as the caller, following no symlink below the folder. For one thread at a time.
class Contexts {
 public:
  /// Files that several of `sets` name count once.
  const ContextSize& measure(const std::vector<LocalFiles>& sets);

 private:
  std::map<std::string, ContextSize> known_;
};

}  // namespace headroom
