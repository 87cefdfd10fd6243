#pragma once

#include <vector>

#include "core/inventory/timing.h"

namespace headroom {

/// An engine's layer, and the layer of headroom's cache that has a copy of it.
struct CachedLayerPair {
  std::size_t in_engine = 0;
  std::size_t in_cache = 0;
};

/// Corrects `times` for what headroom's cache holds. A layer that it can give back takes only that long. Its own files
/// count as the last copy, and take as long as the builds or downloads that made them, however small they are stored.
std::vector<CachedLayerPair> allow_for_cache(const Inventory& inventory, std::vector<RestoreTime>& times);

}  // namespace headroom
