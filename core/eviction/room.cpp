#include "core/eviction/room.h"

#include <algorithm>

#include "core/jobs/leases.h"

namespace headroom {
namespace {

/// With less than this part of the low watermark left, the disk is about to fill at any rate.
constexpr std::uint64_t kBrink = 5;

/// The figures of a `Room`, in bytes or in inodes.
struct Levels {
  std::uint64_t wanted = 0;
  std::uint64_t fallback = 0;
  std::uint64_t urgent = 0;
};

Levels levels_for(std::uint64_t available, std::uint64_t low, std::uint64_t high, std::uint64_t coming) {
  const bool about_to_fill = available < std::max(coming, low / kBrink);
  if (available >= low && !about_to_fill) return {};
  // A burst can promise more than the disk has; it must not cost the whole cache.
  return {std::max(high, std::min(coming, 2 * high)), low, about_to_fill ? low : 0};
}

/// A kubelet removes images by their last use alone, and knows nothing of pins. It may be set to begin above the low
/// watermark. It evicts nobody there, so `min_age` does not yield.
Room room_ahead_of_kubelet(const Filesystem& filesystem) {
  constexpr double kLead = 0.02;
  if (filesystem.kubelet.collection <= filesystem.kubelet.eviction.bytes) return {};
  const Bytes lead = filesystem.size.bytes.scaled(kLead);
  const Bytes line = filesystem.kubelet.collection - filesystem.kubelet.eviction.bytes + lead;
  return filesystem.available.bytes < line ? Room{{line + lead * 2}, Space{line}} : Room{};
}

}  // namespace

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
  // Past a kubelet's line, the first of what is freed only gets the disk back to it.
  if (missing.bytes > Bytes{}) missing.bytes += filesystem.overdrawn.bytes;
  if (missing.inodes > 0) missing.inodes += filesystem.overdrawn.inodes;
  // xfs makes inodes out of free blocks, so on a nearly full one it is bytes that a lack of inodes calls for.
  const Bytes cost = filesystem.inode_cost();
  if (missing.inodes > 0 && cost > Bytes{} && filesystem.kubelet.eviction.empty() &&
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

void FillRate::look(Duration at, Space used) { looks_ = {looks_[1], looks_[2], Look{at, used}}; }

Space FillRate::within(Duration horizon) const {
  if (!looks_[0]) return {};
  const auto projected = [&](const Look& from, const Look& to) {
    const double scale = to.at > from.at ? to_seconds(horizon) / to_seconds(to.at - from.at) : 0;
    const Space added = to.used - from.used;
    return Space{added.bytes.scaled(scale), static_cast<std::uint64_t>(static_cast<double>(added.inodes) * scale)};
  };
  const Space earlier = projected(*looks_[0], *looks_[1]);
  const Space later = projected(*looks_[1], *looks_[2]);
  return {std::min(earlier.bytes, later.bytes), std::min(earlier.inodes, later.inodes)};
}

std::optional<Room> room_to_make(const Filesystem& filesystem, const Watermarks& marks, Space coming,
                                 Bytes ballast_due) {
  const Space low = marks.low_of(filesystem.size);
  const Space high = marks.high_of(filesystem.size);
  const Space available = filesystem.available;
  const Levels bytes = levels_for(available.bytes.count, low.bytes.count, high.bytes.count, coming.bytes.count);
  const Levels inodes = levels_for(available.inodes, low.inodes, high.inodes, coming.inodes);
  const Room by_marks{{Bytes{bytes.wanted} + (bytes.wanted > 0 ? ballast_due : Bytes{}), inodes.wanted},
                      Space{{bytes.fallback}, inodes.fallback},
                      {{bytes.urgent}, inodes.urgent}};
  const Room room = larger_of(by_marks, room_ahead_of_kubelet(filesystem));
  if (shortfall(filesystem, room.wanted).empty()) return std::nullopt;
  return room;
}

}  // namespace headroom
