#include "core/eviction/room.h"

#include <algorithm>

#include "core/jobs/leases.h"

namespace headroom {

bool PruneReport::reached_goal() const {
  return std::ranges::all_of(filesystems, [](const Outcome& outcome) { return outcome.missing.empty(); });
}

Room larger_of(const Room& a, const Room& b) {
  return {larger_of(a.wanted, b.wanted), larger_of(a.fallback.value_or(a.wanted), b.fallback.value_or(b.wanted)),
          larger_of(a.urgent, b.urgent), larger_of(a.vital, b.vital)};
}

Space shortfall(const Filesystem& filesystem, Space wanted) {
  if (filesystem.size.inodes == 0) wanted.inodes = 0;
  Space missing = wanted - filesystem.available;
  // xfs makes inodes out of free blocks, so on a nearly full one it is bytes that a lack of inodes calls for.
  const Bytes cost = filesystem.inode_cost();
  if (missing.inodes > 0 && cost > Bytes{} &&
      cost * filesystem.available.inodes + mib(1) >= filesystem.available.bytes) {
    missing = {std::max(missing.bytes, cost * missing.inodes), 0};
  }
  return missing;
}

std::optional<Room> with_reservations(std::optional<Room> room, const Filesystem& filesystem,
                                      const std::vector<Lease>& leases) {
  const Space reserved = reserved_on(leases, filesystem.mount);
  if (shortfall(filesystem, reserved).empty()) return room;
  if (!room) room = Room{.fallback = Space{}};
  room->wanted = larger_of(room->wanted, reserved);
  return room;
}

}  // namespace headroom
