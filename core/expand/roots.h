#pragma once

#include <optional>

#include "base/error.h"
#include "base/files.h"

/// What is done to one engine's root. Each call can be repeated after a kill.
namespace headroom {

/// The folder beside a root that has its data at home, while the root itself is a mount point.
Path aside_of(const Path& root);

/// Renames the root to that folder, durably.
void set_aside(const Path& root);
/// The reverse, if that folder is there. What an engine has made in the root meanwhile is kept under another name.
void put_back(const Path& root);
void delete_aside(const Path& root);

/// Mounts `place` on the root, unless it is.
void bind_root(const Path& root, const Path& place);
void unbind_root(const Path& root, const Path& place);

/// An error that names a mount in the root, other than those of a folder on itself, which engines leave behind.
std::optional<Error> find_mount_in(const Path& root);
/// The latter are leftovers.
bool has_leftovers(const Path& root);
void unmount_leftovers(const Path& root);

/// An error that names another process that uses the folder.
std::optional<Error> find_user_of(const Path& folder);

}  // namespace headroom
