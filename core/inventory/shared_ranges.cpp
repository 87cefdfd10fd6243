#include <linux/fiemap.h>
#include <linux/fs.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/folder.h"
#include "core/inventory/measure.h"
#include "os/btrfs.h"

namespace headroom {
namespace {

constexpr std::uint32_t kExtentsPerCall = 64;
/// Extents whose physical address and length mean nothing.
constexpr std::uint32_t kUnplaced = FIEMAP_EXTENT_UNKNOWN | FIEMAP_EXTENT_NOT_ALIGNED;

std::vector<fiemap_extent> find_shared(const Fd& file) {
  std::vector<fiemap_extent> shared;
  alignas(fiemap) std::array<char, sizeof(fiemap) + kExtentsPerCall * sizeof(fiemap_extent)> buffer;
  auto* map = reinterpret_cast<fiemap*>(buffer.data());
  for (std::uint64_t offset = 0;;) {
    *map = {.fm_start = offset, .fm_length = FIEMAP_MAX_OFFSET, .fm_extent_count = kExtentsPerCall};
    if (::ioctl(file.get(), FS_IOC_FIEMAP, map) != 0 || map->fm_mapped_extents == 0) return shared;
    for (const fiemap_extent& extent : std::span{&map->fm_extents[0], map->fm_mapped_extents}) {
      if ((extent.fe_flags & FIEMAP_EXTENT_SHARED) != 0 && (extent.fe_flags & kUnplaced) == 0) shared.push_back(extent);
      if ((extent.fe_flags & FIEMAP_EXTENT_LAST) != 0) return shared;
      offset = extent.fe_logical + extent.fe_length;
    }
  }
}

/// FIEMAP gives a compressed extent the length of its content.
void add_compressed(const std::vector<fiemap_extent>& compressed, const std::vector<BtrfsExtent>& all,
                    std::vector<SharedRange>& ranges) {
  std::map<std::uint64_t, Bytes> blocks;
  for (const fiemap_extent& shared : compressed) {
    for (auto extent = std::ranges::lower_bound(all, std::uint64_t{shared.fe_logical}, {}, &BtrfsExtent::offset);
         extent != all.end() && extent->offset < shared.fe_logical + shared.fe_length; ++extent) {
      blocks[extent->address] = extent->on_disk;
    }
  }
  for (const auto& [address, length] : blocks) ranges.push_back({.start = address, .length = length});
}

std::vector<SharedRange> shared_extents(const Fd& file, ino_t inode) {
  std::vector<SharedRange> ranges;
  std::vector<fiemap_extent> compressed;
  for (const fiemap_extent& extent : find_shared(file)) {
    if ((extent.fe_flags & FIEMAP_EXTENT_ENCODED) != 0) {
      compressed.push_back(extent);
    } else {
      ranges.push_back({.start = extent.fe_physical, .length = {extent.fe_length}});
    }
  }
  if (const auto all = compressed.empty() ? std::nullopt : btrfs_extents(file.get(), inode))
    add_compressed(compressed, *all, ranges);
  return ranges;
}

}  // namespace

SharedRange linked_inode(const struct stat& status, Bytes size, std::uint32_t links_here) {
  return {SharedRange::Kind::inode, status.st_ino, size, static_cast<std::uint32_t>(status.st_nlink - links_here),
          links_here};
}

std::vector<SharedRange> shared_ranges(const Fd& file, const Filesystem& filesystem, std::uint32_t links_here) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) return {};
  if (status.st_nlink > links_here)
    return {linked_inode(status, allocated(status) + filesystem.inode_cost(), links_here)};
  return filesystem.shares_extents() ? shared_extents(file, status.st_ino) : std::vector<SharedRange>{};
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
