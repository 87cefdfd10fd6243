#include "os/btrfs.h"

#include <endian.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/folder.h"

namespace headroom {
namespace {

/// What records take in a leaf, each with its header of 25 bytes.
constexpr std::uint64_t kInodeRecords = 380;  ///< The inode, and its name three times.
constexpr std::uint64_t kFileExtentRecord = 78;
constexpr std::uint64_t kInlineRecord = 46;
constexpr std::uint64_t kExtentRecord = 78;
constexpr std::uint64_t kChecksum = 4;
/// How full leaves are once an image has been unpacked.
constexpr double kLeafFill = 0.8;

constexpr std::size_t kInlineDataStart = offsetof(btrfs_file_extent_item, disk_bytenr);

void add_extent(const btrfs_ioctl_search_header& header, const char* data, std::vector<BtrfsExtent>& extents) {
  btrfs_file_extent_item item{};
  std::memcpy(&item, data, std::min<std::size_t>(header.len, sizeof item));
  if (item.type == BTRFS_FILE_EXTENT_INLINE) {
    extents.push_back({header.offset, {le64toh(item.ram_bytes)}, 0, {excess(header.len, kInlineDataStart)}});
  } else if (item.disk_bytenr != 0) {
    extents.push_back(
        {header.offset, {le64toh(item.num_bytes)}, le64toh(item.disk_bytenr), {le64toh(item.disk_num_bytes)}});
  }
}

/// How many times the trees are stored for each time that data is, which is how `statvfs` counts them.
double tree_copies(const Fd& folder) {
  constexpr std::size_t kMostSpaces = 16;
  alignas(btrfs_ioctl_space_args)
      std::array<char, sizeof(btrfs_ioctl_space_args) + kMostSpaces * sizeof(btrfs_ioctl_space_info)>
          buffer{};
  auto* request = reinterpret_cast<btrfs_ioctl_space_args*>(buffer.data());
  request->space_slots = kMostSpaces;
  if (::ioctl(folder.get(), BTRFS_IOC_SPACE_INFO, request) != 0) return 1;
  constexpr std::uint64_t kTwice = BTRFS_BLOCK_GROUP_DUP | BTRFS_BLOCK_GROUP_RAID1 | BTRFS_BLOCK_GROUP_RAID10;
  double data = 1;
  double trees = 1;
  for (const btrfs_ioctl_space_info& space : std::span{&request->spaces[0], request->total_spaces}) {
    if ((space.flags & kTwice) == 0) continue;
    if ((space.flags & BTRFS_BLOCK_GROUP_DATA) != 0) data = 2;
    if ((space.flags & BTRFS_BLOCK_GROUP_METADATA) != 0) trees = 2;
  }
  return trees / data;
}

}  // namespace

std::optional<std::vector<BtrfsExtent>> btrfs_extents(int near, ino_t inode) {
  constexpr std::size_t kRoom = 32768;
  alignas(btrfs_ioctl_search_args_v2) std::array<char, sizeof(btrfs_ioctl_search_args_v2) + kRoom> buffer;
  auto* request = reinterpret_cast<btrfs_ioctl_search_args_v2*>(buffer.data());
  std::vector<BtrfsExtent> extents;
  for (std::uint64_t from = 0;;) {
    request->key = {.min_objectid = inode,
                    .max_objectid = inode,
                    .min_offset = from,
                    .max_offset = UINT64_MAX,
                    .max_transid = UINT64_MAX,
                    .min_type = BTRFS_EXTENT_DATA_KEY,
                    .max_type = BTRFS_EXTENT_DATA_KEY,
                    .nr_items = UINT32_MAX};
    request->buf_size = kRoom;
    if (::ioctl(near, BTRFS_IOC_TREE_SEARCH_V2, request) != 0) return std::nullopt;
    const char* const start = buffer.data() + sizeof *request;
    const char* at = start;
    for (std::uint32_t i = 0; i < request->key.nr_items; ++i) {
      btrfs_ioctl_search_header header{};
      std::memcpy(&header, at, sizeof header);
      add_extent(header, at + sizeof header, extents);
      at += sizeof header + header.len;
      from = header.offset + 1;
    }
    if (static_cast<std::size_t>(at - start) < kRoom / 2) return extents;  // Any further record would have fitted.
  }
}

std::optional<Btrfs> Btrfs::of(const Filesystem& filesystem) {
  if (filesystem.type != "btrfs") return std::nullopt;
  const Fd folder{::open(filesystem.mount.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  btrfs_ioctl_fs_info_args info{};
  if (!btrfs_extents(folder.get(), BTRFS_FIRST_FREE_OBJECTID) || ::ioctl(folder.get(), BTRFS_IOC_FS_INFO, &info) != 0)
    return std::nullopt;
  Btrfs found;
  found.uuid_ = fmt::format("{:02x}", fmt::join(info.fsid, ""));
  found.block_ = filesystem.block;
  found.tree_copies_ = tree_copies(folder);
  return found;
}

Bytes Btrfs::in_trees(std::uint64_t bytes) const { return Bytes{bytes}.scaled(tree_copies_ / kLeafFill); }

Bytes Btrfs::cost_of(const BtrfsExtent& extent) const {
  return extent.on_disk + in_trees(kExtentRecord + kChecksum * (extent.on_disk.count / block_.count));
}

Btrfs::FileSize Btrfs::size_of(int near, const struct stat& status) const {
  FileSize size{in_trees(kInodeRecords)};
  if (S_ISLNK(status.st_mode)) size.stored += in_trees(kInlineRecord + status.st_size);
  if (!S_ISREG(status.st_mode) || status.st_blocks == 0) return size;
  std::vector<BtrfsExtent> extents = btrfs_extents(near, status.st_ino).value_or(std::vector<BtrfsExtent>{});
  std::ranges::sort(extents, {}, &BtrfsExtent::address);
  size.pending = allocated(status);
  std::uint64_t previous = 0;
  for (const BtrfsExtent& extent : extents) {
    size.pending -= std::max(extent.length, block_);
    size.stored += in_trees(extent.address == 0 ? kInlineRecord + extent.on_disk.count : kFileExtentRecord);
    if (extent.address != std::exchange(previous, extent.address)) size.stored += cost_of(extent);
  }
  return size;
}

Path btrfs_device_list(const Path& point) {
  const Fd folder{::open(point.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  btrfs_ioctl_fs_info_args info{};
  if (::ioctl(folder.get(), BTRFS_IOC_FS_INFO, &info) != 0) return {};
  const auto part = [&](std::size_t from, std::size_t count) {
    return fmt::format("{:02x}", fmt::join(std::span{info.fsid}.subspan(from, count), ""));
  };
  return fmt::format("/sys/fs/btrfs/{}-{}-{}-{}-{}/devices", part(0, 4), part(4, 2), part(6, 2), part(8, 2),
                     part(10, 6));
}

bool compresses(const Filesystem& filesystem) {
  if (filesystem.type != "btrfs") return false;
  const Mount mount = MountTable::own().holding(filesystem.mount);
  return mount.option("compress") || mount.option("compress-force");
}

}  // namespace headroom
