#pragma once

#include "core/inventory/inventory.h"
#include "store/state/index.h"

namespace headroom {

/// Fills in the layers' sizes and what they share, from the index where it knows them and else from the disk, and
/// brings the index up to date. To `decide`, the last size will do for a layer that no removal can free, and
/// to `catch_up` for any layer that can change.
void size_layers(Inventory& inventory, Index& index, Purpose purpose);

}  // namespace headroom
