#include "core/expand/pool.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/mount.h>

// After <sys/mount.h>, with which older versions of these clash.
#include <linux/btrfs.h>
#include <linux/fs.h>

#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "core/sources/client_program.h"
#include "core/sources/remove_tree.h"
#include "os/filesystem.h"
#include "os/loop_device.h"

namespace headroom {
namespace {

/// Without `force`, btrfs gives up on a file whose start does not compress. A discard would punch holes into the files.
constexpr std::string_view kMountOptions = "compress-force=zstd:1,nodiscard";

/// In the pool's folder on each disk. It has the path of the journal.
constexpr const char* kOwnerFile = "journal-path";

Path part_path(const Path& disk) { return disk / kPoolFolder / kPartFile; }

Folder open_existing(const Path& path) {
  if (std::optional<Folder> folder = Folder::open(path)) return std::move(*folder);
  throw Error{ErrorKind::failed, fmt::format("{} is not a folder", path.native())};
}

/// Others may be able to write to a disk's top folder, and to put something of their own under the pool's name.
std::optional<Folder> own_folder_on(const Path& disk) {
  const std::optional<Folder> top = Folder::open(disk);
  std::optional<Folder> folder = top ? top->child(kPoolFolder) : std::nullopt;
  const std::optional<struct stat> status = folder ? folder->stat(".") : std::nullopt;
  if (!status || status->st_uid != 0 || (status->st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;
  return folder;
}

void allocate(const Fd& file, const Path& disk, Bytes length) {
  if (::fallocate(file.get(), 0, 0, static_cast<off_t>(length.count)) != 0 || ::fsync(file.get()) != 0)
    throw errno_error(fmt::format("allocate {} for", to_string(length)), part_path(disk).native());
}

}  // namespace

Path find_mkfs() {
  const std::string folders = environment("PATH").value_or("") + ":/usr/sbin:/sbin";
  for (const std::string_view folder : split(folders, ':')) {
    Path program = Path{folder} / "mkfs.btrfs";
    if (program.is_absolute() && ::access(program.c_str(), X_OK) == 0) return program;
  }
  return {};
}

Path ExpandPool::path() const { return is_joined() ? journal_.folder / "pool" : journal_.disks.front() / kPoolFolder; }

Path ExpandPool::place_of(const Path& root) const {
  const auto position = std::ranges::find(journal_.roots, root) - journal_.roots.begin();
  return path() / fmt::format("{}-{}", position + 1, root.filename().native());
}

Folder ExpandPool::folder_on(const Path& disk) const {
  if (std::optional<Folder> folder = own_folder_on(disk)) return std::move(*folder);
  throw Error{ErrorKind::failed,
              fmt::format("{} has a part of the engines' data, and is missing or not root's alone",
                          (disk / kPoolFolder).native()),
              Hint{fmt::format("mount that disk; if it is gone for good, delete {} to let the engines start empty",
                               journal_.file().native())}};
}

Fd ExpandPool::open_part(const Path& disk) const {
  Fd file{::openat(folder_on(disk).fd(), kPartFile, O_RDWR | O_NOFOLLOW | O_CLOEXEC)};
  if (!file) throw errno_error("open", part_path(disk).native());
  return file;
}

std::uint64_t ExpandPool::device_number(const Path& disk) const {
  return std::ranges::find(journal_.disks, disk) - journal_.disks.begin() + 1;
}

bool ExpandPool::is_mounted() const { return MountTable::own().holding(path()).point == path(); }

void ExpandPool::make(const std::vector<ExpandPlan::Part>& parts) const {
  Invocation mkfs{
      {find_mkfs(), "--quiet", "--nodiscard", "--data", "single", "--metadata", "single", "--label", "headroom"}};
  std::vector<Fd> files;
  for (const auto& [disk, size] : parts) {
    if (::mkdir((disk / kPoolFolder).c_str(), 0700) != 0) throw errno_error("make", (disk / kPoolFolder).native());
    write_file(folder_on(disk).path() / kOwnerFile, journal_.file().native());
    if (!is_joined()) continue;
    const Fd& file =
        files.emplace_back(::openat(folder_on(disk).fd(), kPartFile, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (!file) throw errno_error("make", part_path(disk).native());
    // On btrfs only such a file is written in place. Other filesystems refuse the flag.
    int flags = FS_NOCOW_FL;
    if (filesystem_at(disk).type == "btrfs") ::ioctl(file.get(), FS_IOC_SETFLAGS, &flags);
    allocate(file, disk, size);
    // These names end with this process, so a mkfs that outlives it formats nothing else.
    mkfs.arguments.push_back(fmt::format("/proc/{}/fd/{}", ::getpid(), file.get()));
  }
  if (is_joined()) checked_output(run_process(mkfs), "mkfs.btrfs");
  for (const Path& disk : journal_.disks) sync_filesystem(disk);
  attach();
  std::filesystem::permissions(path(), std::filesystem::perms::owner_all);
}

void ExpandPool::attach() const {
  for (const Path& disk : journal_.disks) folder_on(disk);
  if (!is_joined() || is_mounted()) return;
  std::vector<LoopDevice> devices;
  std::string options{kMountOptions};
  for (const Path& disk : journal_.disks)
    options += ",device=" + devices.emplace_back(open_part(disk), part_path(disk)).path().native();
  std::filesystem::create_directory(path());
  if (::mount(devices.front().path().c_str(), path().c_str(), "btrfs", 0, options.c_str()) != 0)
    throw errno_error("mount the btrfs filesystem at", path().native());
}

void ExpandPool::unmount() const {
  if (is_joined() && is_mounted() && ::umount2(path().c_str(), UMOUNT_NOFOLLOW) != 0)
    throw errno_error("unmount", path().native());
}

void ExpandPool::discard() const {
  unmount();
  if (is_joined()) ::rmdir(path().c_str());
  for (const Path& disk : journal_.disks) {
    const std::optional<Folder> folder = own_folder_on(disk);
    // This journal may have been cut off without its folder, and an expansion with another state folder have come
    // since.
    if (!folder || folder->read(kOwnerFile).value_or(journal_.file()) != journal_.file()) continue;
    remove_tree(open_existing(disk), std::string{kPoolFolder});
  }
}

Bytes ExpandPool::taken_on(const Path& disk) const {
  const std::optional<struct stat> status = is_joined() ? folder_on(disk).stat(kPartFile) : std::nullopt;
  return {status ? static_cast<std::uint64_t>(status->st_size) : 0};
}

void ExpandPool::grow(const std::vector<ExpandPlan::Part>& parts) const {
  if (!is_joined()) return;
  const Folder top = open_existing(path());
  for (const auto& [disk, size] : parts) {
    const Fd file = open_part(disk);
    allocate(file, disk, size);
    LoopDevice{file, part_path(disk)}.follow_length();
    btrfs_ioctl_vol_args request{};
    fmt::format_to_n(&request.name[0], sizeof request.name - 1, "{}:max", device_number(disk));
    if (::ioctl(top.fd(), BTRFS_IOC_RESIZE, &request) != 0) throw errno_error("resize", path().native());
  }
}

Bytes ExpandPool::unused_on(const Path& disk) const {
  if (!is_joined()) return {};
  btrfs_ioctl_dev_info_args device{.devid = device_number(disk)};
  if (::ioctl(open_existing(path()).fd(), BTRFS_IOC_DEV_INFO, &device) != 0)
    throw errno_error("examine", path().native());
  Filesystem pool = filesystem_at(path());
  pool.settle();
  return Bytes{device.total_bytes} - std::min(Bytes{device.bytes_used}, pool.used.bytes);
}

void ExpandPool::give_back_unused() const {
  if (!is_joined()) return;
  // While it is mounted, btrfs passes over what it has trimmed before.
  unmount();
  attach();
  fstrim_range everything{.len = UINT64_MAX};
  if (::ioctl(open_existing(path()).fd(), FITRIM, &everything) != 0) throw errno_error("trim", path().native());
}

void ExpandPool::reserve() const {
  if (!is_joined()) return;
  for (const Path& disk : journal_.disks) {
    try {
      allocate(open_part(disk), disk, taken_on(disk));
    } catch (const Error& error) {
      log::warning("the engines' writes will fail if {} fills up: {}", disk.native(), error.describe());
    }
  }
}

}  // namespace headroom
