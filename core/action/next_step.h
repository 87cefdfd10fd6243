#pragma once

#include <optional>

#include "base/bytes.h"

namespace headroom {

/// A runner, as far as making room for one job goes by it.
struct RoomFacts {
  std::optional<Bytes> need;  ///< Nothing if it is not known.
  Bytes available;            ///< Where the job's data would go now.
  /// What `expand` would give, not counting compression. Nothing where it may not or cannot run.
  std::optional<Bytes> with_all_disks;
  std::optional<Bytes> with_spare_disks;  ///< The same without the workspace's disk.
  bool compresses = false;
  bool may_remove_toolchains = false;
  bool on_toolchains_disk = false;  ///< The job's data goes to the disk of the toolchains now.
};

struct RoomStep {
  enum class Kind { nothing, expand_to_spare_disks, expand_to_all_disks, remove_toolchains };

  Kind kind = Kind::nothing;
  Bytes to_free;  ///< For `remove_toolchains`.
};

/// The cheapest thing that is left to do. Toolchains go only where expanding is not enough, and then before it, so that
/// the expansion takes their room in. Touches no disk.
RoomStep next_step(const RoomFacts& facts);

}  // namespace headroom
