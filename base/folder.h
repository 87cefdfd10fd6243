#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// An open directory, and the only way in which headroom reaches files that a job can change.
///
/// Paths are relative and resolved one name at a time from the descriptor. A symlink, a `..` or another mount on the
/// way counts as absent, so whatever a job swaps in meanwhile, no call leaves the folder. Absence is `nullopt` or
/// `false`; other failures throw.
class Folder {
 public:
  /// Opens a path that the operator or an engine's API named. It may hold symlinks and mounts.
  static std::optional<Folder> open(const Path& path);
  /// Opens an absolute path of which a job may own a part. It may hold mounts, but a symlink counts as absent.
  static std::optional<Folder> open_without_symlinks(const Path& path);

  const Path& path() const { return path_; }
  int fd() const { return fd_.get(); }

  /// The folder at `relative`; "" and "." give this one again.
  std::optional<Folder> child(std::string_view relative) const;

  /// Opens a regular file for reading. A pipe or a device is absent, and is never opened.
  std::optional<Fd> open_file(std::string_view relative) const;
  std::optional<std::string> read(std::string_view relative, Bytes limit = kReadLimit) const;

  /// Describes the entry itself, also where it is a symlink.
  std::optional<struct stat> stat(std::string_view relative) const;

  /// The entries of the folder at `relative`, in the order of their inodes, which is the fastest to read from a disk.
  std::vector<std::string> names(std::string_view relative = {}) const;

  /// Unlinks an entry that is not a directory.
  bool remove_file(std::string_view relative) const;

 private:
  Folder(Fd fd, Path path);

  /// Calls `action(folder, name)` with the folder that holds the last name of `relative`.
  template <typename Action>
  auto in_parent(std::string_view relative, Action action) const;
  std::optional<Folder> step(const std::string& name) const;

  Fd fd_;
  Path path_;
  std::uint64_t mount_;
};

inline TimePoint modified_at(const struct stat& status) {
  return TimePoint{std::chrono::seconds{status.st_mtim.tv_sec} + Duration{status.st_mtim.tv_nsec}};
}

inline TimePoint changed_at(const struct stat& status) {
  return TimePoint{std::chrono::seconds{status.st_ctim.tv_sec} + Duration{status.st_ctim.tv_nsec}};
}

/// The disk blocks of a file, as opposed to its length.
inline Bytes allocated(const struct stat& status) { return {static_cast<std::uint64_t>(status.st_blocks) * 512}; }

}  // namespace headroom
