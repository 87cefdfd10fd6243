#pragma once

#include <optional>
#include <vector>

#include "core/expand/plan.h"

namespace headroom {

/// For a block device's entry in /sys: whether it, and all that it is made of by LVM, LUKS or RAID, are local disks.
bool is_local_device(const Path& entry);

/// Every local, writable disk, each once, but for those in these roots and those that are too small to matter.
std::vector<LocalDisk> find_local_disks(const std::vector<Path>& roots);

/// The disk of a folder that the operator has named. Throws a usage error if it is unfit.
LocalDisk named_disk(const Path& folder);

EngineRoot engine_root(const Path& path, Bytes size);

}  // namespace headroom
