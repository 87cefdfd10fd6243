#pragma once

#include "core/dedupe/copies.h"

namespace headroom {

/// Pairs the blobs of layouts that have equal content, owner and mode. Nothing else is ever hard-linked, as programs
/// in containers refuse files with further links.
SharingPlan plan_links(const Pool& pool);

/// Replaces each copy by a link to its keeper in one rename, once both have been read and hash to their names.
void make_links(Pool& pool, const SharingPlan& plan);

}  // namespace headroom
