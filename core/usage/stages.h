#pragma once

#include "core/usage/inventory.h"

namespace headroom {

/// Fills in `ItemFacts::images`.
void link_records_to_images(Inventory& inventory);

}  // namespace headroom
