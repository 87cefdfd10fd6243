#pragma once

#include <sys/stat.h>

#include <functional>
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
  struct Entry;
  /// How many levels of folders a walk enters. Each keeps a descriptor open.
  static constexpr int kDeepest = 200;

  struct Walk {
    std::function<void(const Entry&)> visit;
    /// If given, what it accepts is not even examined.
    std::function<bool(const Folder& parent, const std::string& name)> skips;
  };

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

  /// Visits each entry that is still there, in the order of `names`. The visitor decides what to `enter`.
  void walk(const Walk& how, int depth = 0) const;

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

/// What a walk has come to. It lasts for the visit only.
struct Folder::Entry {
  const Folder& parent;
  const std::string& name;
  const Walk& how;
  int depth;
  struct stat status;

  /// Walks what is in it. Does nothing for a file, a symlink, another mount, or a folder that lies too deep.
  void enter() const;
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
