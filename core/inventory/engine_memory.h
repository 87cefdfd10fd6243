#pragma once

#include "core/inventory/inventory.h"
#include "store/state/index.h"

namespace headroom {

/// Fills in what the engines need of the rest of the disk: their roots, and what their containers mount. It is kept in
/// the index, so that it stands while an engine does not answer or has taken its socket away, for as long as a root of
/// that engine is there. `usual_roots` count as such an engine's where no source has them.
void recall_engines(Inventory& inventory, Index& index, const std::vector<Path>& usual_roots);

}  // namespace headroom
