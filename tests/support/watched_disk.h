#pragma once

#include <sys/types.h>

#include <functional>
#include <map>
#include <optional>
#include <random>
#include <string>

#include "base/files.h"

namespace headroom::test {

/// The files under a folder by their relative paths. A folder has no content.
using DiskImage = std::map<Path, std::optional<std::string>>;

/// What is left of the changes that were not synced.
enum class Survival {
  nothing,
  names,       ///< Files were made, renamed and removed, but their data was not written.
  random,      ///< Any of the names, and any of the sectors.
  everything,  ///< As after a kill.
};

/// Sees each change that the cache or SQLite makes to a real folder, and knows what a power cut would leave of it. It
/// grants only what POSIX does: a file's data once the file was synced, and a name once its folder was. There may be
/// one at a time, and the work must be on one thread.
class WatchedDisk {
 public:
  /// What `folder` holds now counts as synced. `before_change` may throw an `Error`, which makes the change fail.
  WatchedDisk(Path folder, std::function<void()> before_change);
  WatchedDisk(const WatchedDisk&) = delete;
  WatchedDisk& operator=(const WatchedDisk&) = delete;
  ~WatchedDisk();

  DiskImage image(Survival survival, std::mt19937& dice);

 private:
  using Names = std::map<std::string, ino_t>;

  struct Node {
    Fd fd;  ///< Keeps the inode's number from being reused. Closing it early would also end SQLite's locks.
    bool is_folder = false;
    std::string synced_data;
    Names synced_names;
  };

  ino_t node_at(const Path& path);
  Names names_now(const Node& folder);
  void note_sync(const Path& path);
  void add_folder(const Node& folder, const Path& place, Survival survival, std::mt19937& dice, DiskImage& image);

  Path folder_;
  std::map<ino_t, Node> nodes_;
};

/// Writes the image into a new folder.
void restore(const DiskImage& image, const Path& folder);

}  // namespace headroom::test
