#pragma once

#include <vector>

#include "core/inventory/inventory.h"
#include "core/inventory/uses.h"

namespace headroom {

/// Adds the new uses among the sightings of an inventory's items to the history that `replay` reads. Without any it
/// does nothing.
///
/// An item is described as an item line of a trace, but with its layers' lines in place of their names.
void record_history(const Inventory& inventory, const std::vector<Sighting>& sightings, Index& index);

}  // namespace headroom
