#pragma once

#include <vector>

#include "core/inventory/inventory.h"
#include "store/state/index.h"

namespace headroom {

/// Unpacked over compressed size: the median of official images' layers.
constexpr double kAssumedCompression = 2.8;

/// Sets `took` for the layers of a sized inventory. A pull or a build step lasted from the birth of its first file
/// to the arrival of its item, and that time is spread over its layers by size. Each layer is looked at once.
void time_layers(Inventory& inventory, Index& index);

/// How a layer would come back.
struct RestoreTime {
  double seconds = 0;
  bool pulled = false;    ///< Rather than rebuilt.
  bool measured = false;  ///< On this host, rather than assumed.
};

/// By layer. A step takes as long as it did. A pull goes at the median rate of those from its registry, or else of
/// all, since a single one says more about that moment than about the image.
std::vector<RestoreTime> restore_times(const Inventory& inventory);

/// For a layer of which only the compressed size is known.
double assumed_seconds_for_blob(Bytes size, bool pulled);

}  // namespace headroom
