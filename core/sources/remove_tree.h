#pragma once

#include <string>

#include "base/folder.h"

namespace headroom {

/// Deletes the entry `name` of `parent` with all that is in it, at any depth. Symlinks are unlinked, never followed.
/// Throws if something stays, such as a mount, which is never entered; the rest is deleted first.
void remove_tree(const Folder& parent, const std::string& name);

}  // namespace headroom
