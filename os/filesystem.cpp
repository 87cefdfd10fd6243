#include "os/filesystem.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// The real path of `path`, or of its nearest parent that can be reached.
Path nearest_existing(const Path& path) {
  for (Path place = std::filesystem::absolute(path);; place = place.parent_path()) {
    std::error_code problem;
    Path real = std::filesystem::canonical(place, problem);
    if (!problem || !place.has_relative_path()) return real;
  }
}

}  // namespace

void Filesystem::refresh() {
  struct statvfs figures {};
  if (::statvfs(place.c_str(), &figures) != 0 && ::statvfs(mount.c_str(), &figures) != 0) {
    throw errno_error("read the free space of", mount.native());
  }
  block = {figures.f_frsize};
  size = {block * figures.f_blocks, figures.f_files};
  used = size - Space{block * figures.f_bfree, figures.f_ffree};
  available = {block * figures.f_bavail, figures.f_favail};
}

void Filesystem::settle() {
  if (!shares_extents()) return refresh();
  const Fd folder{::open(mount.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  // btrfs gives space back when its transaction commits. xfs needs only time, and each look speeds it up.
  if (folder && type == "btrfs") ::syncfs(folder.get());
  refresh();
  int calm = 0;
  for (const Stopwatch waited; calm < 4 && waited.elapsed() < 10s;) {
    const Space before = available;
    sleep_for(40ms);
    refresh();
    calm = available.bytes > before.bytes ? 0 : calm + 1;
  }
}

std::size_t Filesystems::add(const Path& path) {
  const Path place = nearest_existing(path);
  const Mount mount = mounts_.holding(place);
  const auto known = std::ranges::find(found_, mount.device, &Filesystem::id);
  if (known != found_.end()) return known - found_.begin();
  Filesystem filesystem{.id = mount.device, .mount = mounts_.topmost(mount).point, .place = place, .type = mount.type};
  filesystem.refresh();
  found_.push_back(std::move(filesystem));
  return found_.size() - 1;
}

}  // namespace headroom
