#pragma once

#include <vector>

#include "core/inventory/inventory.h"

namespace headroom {

/// By item: for a cache record, the share of its step's uses that found it cached, over all versions of that step that
/// are here. It is near 0 for `COPY . .` and all that follows, and near 1 for a step that seldom changes. For any other
/// item it is 1.
std::vector<double> step_reuse_shares(const Inventory& inventory);

}  // namespace headroom
