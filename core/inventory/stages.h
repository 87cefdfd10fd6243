#pragma once

#include "core/inventory/inventory.h"

namespace headroom {

/// Fills in `ItemFacts::images`.
void link_records_to_images(Inventory& inventory);

}  // namespace headroom
