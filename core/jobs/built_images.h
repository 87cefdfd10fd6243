#pragma once

#include <vector>

#include "core/inventory/inventory.h"
#include "store/state/ledger.h"

namespace headroom {

/// Records the images that these jobs were seen to build. Such an image may go although no registry has it. A job's
/// own word is all the evidence, so it counts only from a user who could as well have removed that image.
void note_built_images(Ledger& ledger, const Inventory& inventory, const std::vector<Lease>& leases);

/// Remembers the same of those that a build has pushed, for after its builder has forgotten.
void note_pushed_images(Ledger& ledger, const Inventory& inventory);

}  // namespace headroom
