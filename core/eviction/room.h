#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "core/config/config.h"
#include "core/eviction/obstacles.h"
#include "model/lease.h"

namespace headroom {

/// How much should be available on one filesystem.
struct Room {
  Space wanted;
  std::optional<Space> fallback;  ///< Where `wanted` is out of reach, stop here. Without it, all that may go goes.
  Space urgent;                   ///< With less than this, `min_age` yields.
  Space vital;                    ///< With less than this, a paused job would die.
};

/// Asks for the more of the two in each figure.
Room larger_of(const Room& a, const Room& b);

/// Keeps the room that running jobs have reserved, on top of what the watermarks ask.
std::optional<Room> with_reservations(std::optional<Room> room, const Filesystem& filesystem,
                                      const std::vector<Lease>& leases);

struct PruneReport {
  struct Outcome {
    Path mount;
    Space wanted;
    Space available;  ///< Afterwards; for a dry run, as planned.
    Space missing;
    std::vector<Obstacle> obstacles;  ///< Where something is missing.
  };

  bool dry_run = false;
  Space planned;
  Space freed;  ///< As the filesystems show it, so other writers count too.
  std::vector<RemovalRecord> removed;
  std::vector<RemovalRecord> left;
  std::vector<Outcome> filesystems;
  std::vector<std::string> warnings;

  bool reached_goal() const;
};

/// What must be freed for `wanted` to be available.
Space shortfall(const Filesystem& filesystem, Space wanted);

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
