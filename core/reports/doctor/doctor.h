#pragma once

#include <string>
#include <vector>

#include "core/host/host.h"
#include "core/planner/pipelines/cache_flags.h"

namespace headroom {

struct Finding {
  enum class Level {
    ok,
    advice,   ///< It works, and could work better.
    problem,  ///< Something does not work, or is not safe.
  };

  std::string check;  ///< A name that scripts can rely on.
  Level level = Level::ok;
  std::string summary;
  std::vector<std::string> details;  ///< Lines to read or to copy: the remedy, flags.
};

/// Nothing where a check does not apply to this host.
using Findings = std::vector<Finding>;

/// What the checks of the host look at.
struct Examination {
  Host& host;
  const Inventory& inventory;
  bool repair = false;
  /// The caller's buildx builder. Nothing where builds run in the engine itself.
  std::optional<BuilderAtHand> builder;
};

/// What the caller's own process checks, with the caller's rights.
struct Surroundings {
  std::optional<Path> config_file;
  Path socket;
  std::vector<Path> runners;  ///< GitHub runners' folders, beside those that discovery finds.
};

/// Each runs its checks. One that fails is a problem of its own, and does not stop the others.
Findings examine(const Examination& examination);
Findings examine(const Surroundings& surroundings);

}  // namespace headroom
