#include "store/state/ballast.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/error.h"

namespace headroom {
namespace {

/// A slice is the file "N" with the bytes, and the empty files "N.1", "N.2" and so on.
constexpr int kInodesPerSlice = 32;

std::string file_name(int slice, int inode) {
  return inode == 0 ? std::to_string(slice) : fmt::format("{}.{}", slice, inode);
}

bool remove_slice(const Folder& folder, int slice) {
  bool removed = false;
  for (int inode = 0; inode < kInodesPerSlice; ++inode) removed |= folder.remove_file(file_name(slice, inode));
  return removed;
}

void make_slice(const Folder& folder, int slice, Bytes bytes) {
  // The file with the bytes comes last, so a slice that has it is whole.
  for (int inode = kInodesPerSlice - 1; inode >= 0; --inode) {
    const std::string name = file_name(slice, inode);
    const Fd file{::openat(folder.fd(), name.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
    if (file && (inode > 0 || ::fallocate(file.get(), 0, 0, static_cast<off_t>(bytes.count)) == 0)) continue;
    const Error error = errno_error("make the ballast", (folder.path() / name).native());
    remove_slice(folder, slice);
    throw Error{error};
  }
}

}  // namespace

Path Ballast::choose_parent(const std::vector<Path>& places) {
  for (const Path& place : places) {
    if (Ballast{place}.folder()) return place;
  }
  return places.front();
}

std::optional<Folder> Ballast::folder() const {
  if (::access((parent_ / kFolder).c_str(), R_OK) != 0 || ::access(parent_.c_str(), R_OK) != 0) return std::nullopt;
  const std::optional<Folder> parent = Folder::open(parent_);
  std::optional<Folder> found = parent ? parent->child(kFolder) : std::nullopt;
  const std::optional<struct stat> status = found ? found->stat(".") : std::nullopt;
  if (!status || status->st_uid != ::geteuid() || (status->st_mode & (S_IWGRP | S_IWOTH)) != 0) return std::nullopt;
  return found;
}

Space Ballast::size() const {
  Space sum;
  const std::optional<Folder> found = folder();
  for (int slice = 0; found && slice < kSlices; ++slice) {
    if (const auto status = found->stat(file_name(slice, 0))) sum += {allocated(*status), kInodesPerSlice};
  }
  return sum;
}

int Ballast::slices_in(Space size) { return static_cast<int>(size.inodes / kInodesPerSlice); }

bool Ballast::fill(Bytes bytes, Filesystem filesystem, Space floor, int slices) {
  const Bytes each = filesystem.block * (bytes.count / kSlices / filesystem.block.count);
  if (each == Bytes{}) {
    while (release()) continue;
    return true;
  }
  const Path path = parent_ / kFolder;
  if (::mkdir(path.c_str(), 0700) != 0 && errno != EEXIST) throw errno_error("make the ballast", path.native());
  const std::optional<Folder> found = folder();
  if (!found) {
    throw Error{ErrorKind::denied, fmt::format("{} is not a private folder of this user", path.native()),
                Hint{"remove it, and headroom will make its own"}};
  }
  for (int slice = 0; slice < slices; ++slice) {
    const std::optional<struct stat> status = found->stat(file_name(slice, 0));
    if (status && static_cast<std::uint64_t>(status->st_size) == each.count) continue;
    remove_slice(*found, slice);
    filesystem.refresh();
    if (!filesystem.available.covers(floor + Space{each, filesystem.size.inodes > 0 ? kInodesPerSlice : 0U}))
      return false;
    make_slice(*found, slice, each);
  }
  return true;
}

bool Ballast::release() {
  const std::optional<Folder> found = folder();
  for (int slice = kSlices - 1; found && slice >= 0; --slice) {
    if (remove_slice(*found, slice)) return true;
  }
  return false;
}

bool is_full(const Filesystem& filesystem) {
  return filesystem.available.bytes < mib(1) || (filesystem.size.inodes > 0 && filesystem.available.inodes < 8);
}

}  // namespace headroom
