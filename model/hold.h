#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"

namespace headroom {

/// The age to which `min_age` yields in an emergency.
constexpr Duration kLeastAge = std::chrono::seconds{30};

/// A reason to keep an item. core/eviction/holds.cpp lists them all.
struct Hold {
  /// The firmest first.
  enum class Kind { source_unreadable, in_use, manual, pinned, only_copy, leased, may_fail_a_build, young, required };

  Kind kind = Kind::in_use;
  std::string reason;
  bool yields = false;  ///< It may go in an emergency.
  /// Its age, where that alone keeps the hold from yielding. It then goes only to save a paused job.
  std::optional<Duration> too_young;
};

/// The firmest hold on each item, if it has any.
using Holds = std::vector<std::optional<Hold>>;

inline Hold in_use(std::string reason) { return {Hold::Kind::in_use, std::move(reason)}; }

}  // namespace headroom
