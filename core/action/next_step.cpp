#include "core/action/next_step.h"

namespace headroom {
namespace {

/// `expand` leaves a tenth of a disk's room free, and btrfs takes some of the rest.
constexpr double kFreedPerByteGained = 1.2;

}  // namespace

RoomStep next_step(const RoomFacts& facts) {
  using enum RoomStep::Kind;
  // A spare disk costs the job nothing that it has. Toolchains can wait until the disk does run low.
  if (!facts.need) return {facts.with_spare_disks > facts.available ? expand_to_spare_disks : nothing};

  const Bytes need = *facts.need;
  if (facts.available >= need) return {nothing};
  if (facts.with_spare_disks >= need) return {expand_to_spare_disks};
  if (facts.with_all_disks >= need) return {expand_to_all_disks};

  const bool expanding_gains = facts.with_all_disks > facts.available;
  if (facts.may_remove_toolchains && expanding_gains)
    return {remove_toolchains, (need - *facts.with_all_disks).scaled(kFreedPerByteGained)};
  if (facts.may_remove_toolchains && facts.on_toolchains_disk) return {remove_toolchains, need - facts.available};

  // The need is out of reach, unless the data compresses, as unpacked layers usually do.
  return {expanding_gains || (facts.with_all_disks && facts.compresses) ? expand_to_all_disks : nothing};
}

}  // namespace headroom
