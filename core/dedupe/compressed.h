#pragma once

#include "core/dedupe/copies.h"
#include "os/btrfs.h"

namespace headroom {

/// What a plan frees on btrfs, where a file may take far less than its length: the blocks that only the copies have.
Bytes freed_on_btrfs(const Btrfs& btrfs, const Pool& pool, const SharingPlan& plan);

}  // namespace headroom
