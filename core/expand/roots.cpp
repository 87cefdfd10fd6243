#include "core/expand/roots.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mount.h>

#include <algorithm>
#include <cstdio>

#include "base/log.h"
#include "core/expand/journal.h"
#include "core/sources/remove_tree.h"
#include "os/path_users.h"

namespace headroom {
namespace {

void rename_durably(const Path& from, const Path& to) {
  if (::renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) != 0)
    throw errno_error(fmt::format("rename {} to", from.native()), to.native());
  sync_filesystem(to.parent_path());
}

bool is_bound(const Path& root, const Path& place) {
  std::error_code absent;
  return std::filesystem::equivalent(root, place, absent);
}

bool is_on_itself(const Mount& mount, const MountTable& mounts) {
  return mounts.locate(mount.point) == Path{mounts.locate(mount.point.parent_path())} / mount.point.filename();
}

void unmount(const Path& point) {
  if (::umount2(point.c_str(), UMOUNT_NOFOLLOW) == 0) return;
  const Error error = errno_error("unmount", point.native());
  throw Error{error.kind(), error.what(), Hint{"stop the engine and whatever else uses that folder, and try again"}};
}

}  // namespace

Path aside_of(const Path& root) { return root.native() + ".headroom-aside"; }

void set_aside(const Path& root) { rename_durably(root, aside_of(root)); }

void put_back(const Path& root) {
  if (!exists(aside_of(root))) return;
  if (::rmdir(root.c_str()) != 0 && errno != ENOENT) {
    if (errno != ENOTEMPTY && errno != EEXIST) throw errno_error("replace", root.native());
    Path stray;
    for (int number = 1; stray.empty() || exists(stray); ++number)
      stray = fmt::format("{}.headroom-stray-{}", root.native(), number);
    rename_durably(root, stray);
    log::warning("an engine has run in {} without its data; what it made there is now in {}", root.native(),
                 stray.native());
  }
  rename_durably(aside_of(root), root);
}

void delete_aside(const Path& root) {
  if (const std::optional<Folder> parent = Folder::open(root.parent_path()))
    remove_tree(*parent, aside_of(root).filename());
}

void bind_root(const Path& root, const Path& place) {
  if (is_bound(root, place)) return;
  if (::mkdir(root.c_str(), 0700) != 0 && errno != EEXIST) throw errno_error("make", root.native());
  if (!is_empty(root)) {
    if (const std::optional<Error> user = find_user_of(root)) throw Error{*user};
    log::warning("an engine has run in {} without its data; what it made there is hidden until expand --undo",
                 root.native());
  }
  // It is taken out of the pool's peer group, or each container's mounts would show in the pool as well.
  if (::mount(place.c_str(), root.c_str(), nullptr, MS_BIND, nullptr) != 0 ||
      ::mount(nullptr, root.c_str(), nullptr, MS_PRIVATE, nullptr) != 0 ||
      ::mount(nullptr, root.c_str(), nullptr, MS_SHARED, nullptr) != 0) {
    throw errno_error(fmt::format("mount {} on", place.native()), root.native());
  }
}

void unbind_root(const Path& root, const Path& place) {
  unmount_leftovers(root);
  while (is_bound(root, place)) unmount(root);
}

std::optional<Error> find_mount_in(const Path& root) {
  const MountTable mounts = MountTable::own();
  for (const Mount& mount : mounts.all()) {
    if (mount.point == root || !lies_in(mount.point, root) || is_on_itself(mount, mounts)) continue;
    return Error{ErrorKind::failed, fmt::format("something is mounted at {}", mount.point.native()),
                 Hint{"let builds end, or unmount it"}};
  }
  return std::nullopt;
}

bool has_leftovers(const Path& root) {
  const MountTable mounts = MountTable::own();
  return std::ranges::any_of(
      mounts.all(), [&](const Mount& mount) { return lies_in(mount.point, root) && is_on_itself(mount, mounts); });
}

void unmount_leftovers(const Path& root) {
  const MountTable mounts = MountTable::own();
  for (auto mount = mounts.all().rbegin(); mount != mounts.all().rend(); ++mount) {
    if (lies_in(mount->point, root) && is_on_itself(*mount, MountTable::own())) unmount(mount->point);
  }
}

std::optional<Error> find_user_of(const Path& folder) {
  const std::optional<std::string> user = PathUsers{running_processes()}.user_of(folder);
  if (!user) return std::nullopt;
  return Error{ErrorKind::failed, fmt::format("{} is used by {}", folder.native(), *user),
               Hint{"stop that, and try again"}};
}

}  // namespace headroom
