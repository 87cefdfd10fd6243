#include "os/filesystem.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <mutex>

#include "base/clock.h"
#include "base/error.h"

namespace headroom {

namespace {

using namespace std::chrono_literals;
using LinesById = std::map<std::string, KubeletLines>;

std::mutex lines_mutex;
std::vector<std::weak_ptr<const LinesById>> drawn_lines;

KubeletLines lines_on(const std::string& id) {
  const std::lock_guard lock{lines_mutex};
  KubeletLines highest;
  for (const std::weak_ptr<const LinesById>& drawn : drawn_lines) {
    const std::shared_ptr<const LinesById> by_id = drawn.lock();
    if (!by_id || !by_id->contains(id)) continue;
    const KubeletLines& lines = by_id->at(id);
    highest = {larger_of(highest.eviction, lines.eviction), std::max(highest.collection, lines.collection),
               highest.guessed || lines.guessed};
  }
  return highest;
}

}  // namespace

std::shared_ptr<const void> draw_kubelet_lines(LinesById by_id) {
  const auto lines = std::make_shared<const LinesById>(std::move(by_id));
  const std::lock_guard lock{lines_mutex};
  std::erase_if(drawn_lines, [](const auto& drawn) { return drawn.expired(); });
  drawn_lines.push_back(lines);
  return lines;
}

void Filesystem::refresh(Duration patience) {
  if (type.empty()) {
    const Mount holder = MountTable::own().holding(mount);
    type = holder.type;
    if (id.empty()) id = holder.device;
  }
  DiskFigures found = can_hang(type) ? figures_within(patience, mount) : figures_at(place);
  if (!found && can_hang(type)) {
    if (block > Bytes{}) return;
    throw Error{ErrorKind::unreachable, fmt::format("the filesystem at {} does not answer", mount.native()),
                Hint{"bring its server back, or unmount it"}};
  }
  if (!found) found = figures_at(mount);
  if (!found) throw errno_error("read the free space of", mount.native());
  const struct statvfs& figures = *found;
  block = {figures.f_frsize};
  size = {block * figures.f_blocks, figures.f_files};
  used = size - Space{block * figures.f_bfree, figures.f_ffree};
  const Space free{block * figures.f_bavail, figures.f_favail};
  kubelet = lines_on(id);
  available = free - kubelet.eviction;
  overdrawn = kubelet.eviction - free;
}

void Filesystem::settle() {
  if (!shares_extents()) return refresh();
  const Fd folder{::open(mount.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  // btrfs gives space back when its transaction commits. xfs needs only time, and each look speeds it up.
  if (folder && type == "btrfs") ::syncfs(folder.get());
  refresh();
  int calm = 0;
  for (const Stopwatch waited; calm < 4 && waited.elapsed() < 10s;) {
    const Space before = used;
    sleep_for(40ms);
    refresh();
    calm = used.bytes < before.bytes ? 0 : calm + 1;
  }
}

std::size_t Filesystems::add(const Path& path, Duration patience) {
  Path place = mounts_.resolve(path);
  const Mount mount = mounts_.holding(place);
  for (std::error_code absent; answers(mount) && place.has_relative_path() && !exists(place, absent);)
    place = place.parent_path();
  const auto known = std::ranges::find(found_, mount.device, &Filesystem::id);
  if (known != found_.end()) return known - found_.begin();
  Filesystem filesystem{.id = mount.device, .mount = mounts_.topmost(mount).point, .place = place, .type = mount.type};
  filesystem.refresh(patience);
  found_.push_back(std::move(filesystem));
  return found_.size() - 1;
}

KubeletLines kubelet_lines_at(const Path& path) {
  if (const std::lock_guard lock{lines_mutex}; drawn_lines.empty()) return {};
  thread_local std::pair<Path, std::string> last;
  if (last.first != path) last = {path, filesystem_at(path).id};
  return lines_on(last.second);
}

Filesystem filesystem_at(const Path& path) {
  Filesystems filesystems;
  const std::size_t position = filesystems.add(path);
  return filesystems.all().at(position);
}

}  // namespace headroom
