#include "core/expand/disks.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "os/btrfs.h"
#include "os/filesystem.h"

namespace headroom {
namespace {

/// What is mounted there belongs to the boot loader, to a pod, or to whoever has plugged it in.
constexpr std::array kOthersFolders{"/boot", "/efi", "/media", "/run", "/snap", "/var/lib/kubelet"};

bool are_local_devices(const Path& list) {
  std::error_code absent;
  return std::ranges::all_of(std::filesystem::directory_iterator{list, absent}, is_local_device);
}

/// A filesystem of a local type can still lie on a device that is in memory, or on the network.
bool is_on_local_device(const Mount& mount) {
  if (mount.type == "btrfs") return are_local_devices(btrfs_device_list(mount.point));
  return is_local_device("/sys/dev/block/" + mount.device);
}

std::optional<std::string> why_unfit(const Mount& mount, const Path& folder) {
  if (mount.type != "ext4" && mount.type != "xfs" && mount.type != "btrfs")
    return fmt::format("is on {} rather than ext4, xfs or btrfs", mount.type);
  if (!is_on_local_device(mount)) return "is in memory or on the network";
  std::error_code absent;
  const DiskFigures figures = figures_at(folder);
  if (!figures || !is_directory(folder, absent)) return "is not a folder";
  if ((figures->f_flag & ST_RDONLY) != 0) return "is read-only";
  return std::nullopt;
}

LocalDisk disk_at(const Path& folder) {
  const Filesystem filesystem = filesystem_at(folder);
  return {filesystem.id, folder, filesystem.size.bytes, filesystem.available.bytes};
}

}  // namespace

bool is_local_device(const Path& entry) {
  const std::string device = real_path(entry);
  return std::ranges::none_of(std::array{"/ram", "/zram", "/nbd", "/rbd", "/drbd", "/session", "/nvme-fabrics"},
                              [&](const char* mark) { return device.find(mark) != std::string::npos; }) &&
         are_local_devices(entry / "slaves");
}

std::vector<LocalDisk> find_local_disks(const std::vector<Path>& roots) {
  const MountTable mounts = MountTable::own();
  std::vector<LocalDisk> disks;
  Bytes all_room;
  for (const Mount& mount : mounts.all()) {
    const auto holds_it = [&](const Path& folder) { return lies_in(mount.point, folder); };
    if (std::ranges::any_of(kOthersFolders, holds_it) || std::ranges::any_of(roots, holds_it)) continue;
    if (mounts.holding(mount.point).id != mount.id || why_unfit(mount, mount.point)) continue;
    const auto known = std::ranges::find(disks, mount.device, &LocalDisk::id);
    if (known == disks.end()) {
      all_room += disks.emplace_back(disk_at(mount.point)).available;
    } else if (mounts.topmost(mount).point == mount.point) {
      known->folder = mount.point;
    }
  }
  // The pool is lost with any of its disks, so each has to be worth that.
  std::erase_if(disks, [&](const LocalDisk& disk) { return disk.available < all_room.scaled(0.02); });
  return disks;
}

LocalDisk named_disk(const Path& folder) {
  const MountTable mounts = MountTable::own();
  const Path real = mounts.resolve(folder);
  if (const std::optional<std::string> why = why_unfit(mounts.holding(real), real)) {
    throw Error{ErrorKind::usage, fmt::format("--disk: {} {}", folder.native(), *why),
                Hint{"name a folder on a local disk that can be written"}};
  }
  return disk_at(real);
}

EngineRoot engine_root(const Path& path, Bytes size) {
  const Filesystem filesystem = filesystem_at(path);
  return {path, filesystem.id, size, filesystem.available.bytes};
}

}  // namespace headroom
