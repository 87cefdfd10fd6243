#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/config/config.h"
#include "core/inventory/inventory.h"
#include "model/hold.h"
#include "model/lease.h"

/// Whether a node can take one more job without the brake. Touches neither disk nor clock.
namespace headroom {

/// One filesystem that pods write to.
struct NodeRoom {
  Filesystem filesystem;
  Space prunable;
  Space reserved;  ///< What the pods that are on the node have yet to write.
  Space needed;    ///< By the usual job.

  Space spare() const { return filesystem.available + prunable - filesystem.overdrawn - reserved; }
};

/// What a prune could free on each of the inventory's filesystems, if a job's life depended on it.
std::vector<Space> prunable_space(const Inventory& inventory, const Holds& holds);

/// What the median of the last day's pods needed there, or else `jobs.need`, on top of the brake's line. `past` has
/// the newest first.
///
/// An `idle` node that is tainted gets no job that could end the taint. So there only the jobs that fitted count, with
/// no margin, and it has no room only if something else has taken theirs since.
Space usual_need(const std::vector<Lease>& past, const Filesystem& filesystem, const Config& config, bool idle,
                 TimePoint now);

/// Follows the room, and does not flap with it.
class RoomVerdict {
 public:
  /// Why the node has no room, if it has none. `now` is on a steady clock. The first answer waits for nothing.
  const std::optional<std::string>& judge(const std::vector<NodeRoom>& rooms, Duration now);

 private:
  std::optional<std::string> shortage_;
  std::optional<Duration> confirmed_;  ///< When the room last agreed with the verdict.
};

}  // namespace headroom
