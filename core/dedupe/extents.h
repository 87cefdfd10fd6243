#pragma once

#include "core/dedupe/copies.h"

namespace headroom {

/// True for btrfs, and for xfs unless it was made without reflinks.
bool can_share_extents(const Filesystem& filesystem);

/// Has the kernel compare each pair and share its blocks, which changes nothing that a reader can see. Records what
/// both files share afterwards, also when stopped half way.
void share_extents(Pool& pool, const SharingPlan& plan);

}  // namespace headroom
