#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <array>

#include "base/folder.h"
#include "core/inventory/measure.h"

namespace headroom {
namespace {

constexpr std::uint32_t kExtentsPerCall = 64;
/// Extents whose physical address and length mean nothing.
constexpr std::uint32_t kUnplaced = FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_NOT_ALIGNED | FIEMAP_EXTENT_ENCODED;

std::vector<SharedRange> shared_extents(const Fd& file) {
  std::vector<SharedRange> ranges;
  alignas(fiemap) std::array<char, sizeof(fiemap) + kExtentsPerCall * sizeof(fiemap_extent)> buffer;
  auto* map = reinterpret_cast<fiemap*>(buffer.data());
  for (std::uint64_t offset = 0;;) {
    *map = {.fm_start = offset, .fm_length = FIEMAP_MAX_OFFSET, .fm_extent_count = kExtentsPerCall};
    if (::ioctl(file.get(), FS_IOC_FIEMAP, map) != 0 || map->fm_mapped_extents == 0) return ranges;
    for (const fiemap_extent& extent : std::span{&map->fm_extents[0], map->fm_mapped_extents}) {
      if ((extent.fe_flags & FIEMAP_EXTENT_SHARED) != 0 && (extent.fe_flags & kUnplaced) == 0) {
        ranges.push_back({.start = extent.fe_physical, .length = {extent.fe_length}});
      }
      if ((extent.fe_flags & FIEMAP_EXTENT_LAST) != 0) return ranges;
      offset = extent.fe_logical + extent.fe_length;
    }
  }
}

}  // namespace

SharedRange linked_inode(const struct stat& status, const Filesystem& filesystem, std::uint32_t links_here) {
  return {SharedRange::Kind::inode, status.st_ino, allocated(status) + filesystem.inode_cost(),
          static_cast<std::uint32_t>(status.st_nlink - links_here), links_here};
}

std::vector<SharedRange> shared_ranges(const Fd& file, const Filesystem& filesystem, std::uint32_t links_here) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return {};
  if (status.st_nlink > links_here) return {linked_inode(status, filesystem, links_here)};
  return filesystem.shares_extents() ? shared_extents(file) : std::vector<SharedRange>{};
}

std::optional<Fd> open_recorded(const Layer& layer, const FileRecord& file) {
  const std::optional<Folder> root = Folder::open(layer.root);
  if (!root) return std::nullopt;
  std::optional<Fd> opened = root->open_file(layer.path + "/" + file.path);
  struct stat status {};
  if (!opened || ::fstat(opened->get(), &status) != 0) return std::nullopt;
  if (static_cast<std::uint64_t>(status.st_size) != file.size.count) return std::nullopt;
  return opened;
}

}  // namespace headroom
