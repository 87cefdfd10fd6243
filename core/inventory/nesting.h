#pragma once

#include "core/inventory/inventory.h"

namespace headroom {

/// Deals with one source's data lying inside a layer of another, before layers are measured: the outer layer leaves
/// it out, so that it counts once.
///
/// A builder's container goes only after its cache records. For other items, this notes what `find_holds` needs to keep
/// them: whose data they contain, and where each source has its home.
void separate_nested_sources(Inventory& inventory, const Path& state_folder);

}  // namespace headroom
