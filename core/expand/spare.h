#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/config/config.h"
#include "core/expand/plan.h"
#include "core/inventory/inventory.h"

namespace headroom {

/// Room that the engines do not use, and that `expand` could give them.
struct SpareRoom {
  std::vector<LocalDisk> disks;  ///< Those that hold none of their roots.
  Bytes room_before;
  Bytes room;  ///< As in `ExpandPlan`.

  /// One sentence, without its full stop.
  std::string describe() const;
};

/// Nothing unless another disk would give more room to the engines that `expand` finds by itself. With
/// `discover = false` no disk is looked at. It needs no rights, and walks no folder.
std::optional<SpareRoom> find_spare_room(const Config& config, const Inventory& inventory);

}  // namespace headroom
