#pragma once

#include "core/inventory/inventory.h"

namespace headroom {

/// Deals with one source's data lying inside a layer of another, before layers are measured: the outer layer leaves
/// it out, so that it counts once.
///
/// Removing the outer item would take the inner data along, past its own holds. So a builder's container goes only
/// after its cache records, and any other such item stays. So does a scratch folder that is a part of another source.
void separate_nested_sources(Inventory& inventory, const Path& state_folder);

}  // namespace headroom
