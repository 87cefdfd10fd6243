#pragma once

#include <string>
#include <vector>

#include "core/host.h"
#include "core/plan/cache_flags.h"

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

/// What the checks look at.
struct Examination {
  Host& host;
  bool repair = false;
  /// The caller's buildx builder. Nothing where builds run in the engine itself.
  std::optional<BuilderAtHand> builder;
};

/// Runs every check. One that fails is a problem of its own, and does not stop the others.
std::vector<Finding> examine(const Examination& examination);

}  // namespace headroom
