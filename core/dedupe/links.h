#pragma once

#include "core/dedupe/copies.h"
#include "core/inventory/inventory.h"

namespace headroom {

/// Pairs the blobs of layouts that have equal content, owner and mode. Nothing else is ever hard-linked, nor a blob
/// that a container can see, as programs in containers refuse files with further links.
SharingPlan plan_links(const Pool& pool, const Inventory& inventory);

/// Replaces each copy by a link to its keeper in one rename, once both have been read and hash to their names.
void make_links(Pool& pool, const SharingPlan& plan);

}  // namespace headroom
