#pragma once

#include <array>
#include <optional>

#include "core/config/config.h"
#include "core/eviction/room.h"

namespace headroom {

/// How fast a filesystem fills, from regular looks at it.
class FillRate {
 public:
  /// `at` is on a steady clock.
  void look(Duration at, Space used);

  /// What would be added within `horizon`. It takes the slower of the last two intervals, so that one large
  /// allocation is not mistaken for a trend.
  Space within(Duration horizon) const;

 private:
  struct Look {
    Duration at{};
    Space used;
  };
  std::array<std::optional<Look>, 3> looks_;  ///< Oldest first.
};

/// The room that the agent should make on a filesystem, if it should make any: below a low watermark, or when
/// `coming` would fill it before a prune could begin to help. `ballast_due` is ballast that it has yet to put back.
std::optional<Room> room_to_make(const Filesystem& filesystem, const Watermarks& marks, Space coming,
                                 Bytes ballast_due);

}  // namespace headroom
