#pragma once

#include "base/bytes.h"
#include "base/files.h"

/// An engine's root as a whole. Ballast is left out, as a copy of it would hold no room.
namespace headroom {

/// What a copy takes where nothing is compressed or shared.
Bytes size_of_copy(const Path& root);

/// Makes `to` with the same entries: contents, holes, hard links, devices, owners, modes, times and extended
/// attributes. Follows no symlink, and throws at a mount.
void copy_root(const Path& from, const Path& to);

/// Syncs the copy, reads it back from its disk, and throws at the first difference in any of those.
void check_copy(const Path& original, const Path& copy);

}  // namespace headroom
