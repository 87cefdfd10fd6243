#include "core/host/filesystem.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include <algorithm>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// The mount table writes a space as "\040".
std::string unescape(std::string_view text) {
  std::string plain;
  while (!text.empty()) {
    const auto code = text.front() == '\\' ? parse_unsigned(text.substr(1, 3), 8) : std::nullopt;
    plain += code ? static_cast<char>(*code) : text.front();
    text.remove_prefix(code ? std::min<std::size_t>(4, text.size()) : 1);
  }
  return plain;
}

bool lies_in(const Path& path, const Path& folder) {
  const std::string& outer = folder.native();
  const std::string& inner = path.native();
  return outer == "/" || (inner.starts_with(outer) && (inner.size() == outer.size() || inner[outer.size()] == '/'));
}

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

Filesystems::Filesystems() {
  const std::string table = read_file("/proc/self/mountinfo").value_or("");
  for (const std::string_view line : split(table, '\n')) {
    const std::vector<std::string_view> fields = split(line, ' ');
    const auto dash = std::ranges::find(fields, "-");
    if (fields.size() < 5 || std::distance(dash, fields.end()) < 2) continue;
    mounts_.push_back({std::string{fields[2]}, unescape(fields[4]), std::string{dash[1]}});
  }
}

std::size_t Filesystems::add(const Path& path) {
  const Path place = nearest_existing(path);
  // In a chroot the table has no line for the root. Of equal mount points, the last hides the others.
  Mount mount{"root", "/", "unknown"};
  for (const Mount& candidate : mounts_) {
    if (lies_in(place, candidate.point) && lies_in(candidate.point, mount.point)) mount = candidate;
  }
  // Engines bind their root onto itself. People know the filesystem by the mount above.
  for (const Mount& candidate : mounts_) {
    if (candidate.device == mount.device && lies_in(mount.point, candidate.point)) mount.point = candidate.point;
  }
  const auto known = std::ranges::find(found_, mount.device, &Filesystem::id);
  if (known != found_.end()) return known - found_.begin();
  Filesystem filesystem{.id = mount.device, .mount = mount.point, .place = place, .type = mount.type};
  filesystem.refresh();
  found_.push_back(std::move(filesystem));
  return found_.size() - 1;
}

std::vector<Path> Filesystems::mounts_below(const Path& folder) const {
  std::vector<Path> below;
  for (const Mount& mount : mounts_) {
    if (mount.point != folder && lies_in(mount.point, folder)) below.push_back(mount.point);
  }
  return below;
}

}  // namespace headroom
