#pragma once

#include <sys/statvfs.h>

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

/// Whether `path` is `folder` or lies beneath it, going by their text.
bool lies_in(const Path& path, const Path& folder);

/// `path` without its symlinks, as far as it exists and can be read.
Path real_path(const Path& path);

/// A text for each of some absolute paths.
using PathMap = std::map<std::string, std::string>;
/// The text for `path` or for a folder that holds it. Null if there is none.
const std::string* at_or_above(const PathMap& map, Path path);
/// The same for `path` or for anything beneath it.
const std::string* at_or_below(const PathMap& map, const std::string& path);

struct Mount {
  std::string device;  ///< "254:0"
  Path source;         ///< The folder of that filesystem which is mounted: "/" unless it is a bind mount.
  Path point;
  std::string type;
  std::string id;
  std::string options;  ///< The filesystem's own, with commas between them.

  /// The value of one of them, which is empty for a switch.
  std::optional<std::string> option(std::string_view name) const;
};

/// Whether a filesystem of this type waits for a server or a process, which may never answer.
bool can_hang(std::string_view type);

using DiskFigures = std::optional<struct statvfs>;
DiskFigures figures_at(const Path& path);
/// Asks from a thread of its own, which is left behind if it hangs. Until that ends, later calls wait no longer than
/// `patience` from the first.
DiskFigures figures_within(Duration patience, const Path& mount);

constexpr Duration kMountPatience = std::chrono::seconds{2};
/// False for a dead network mount.
bool answers(const Mount& mount);

/// The mounts that one process sees.
class MountTable {
 public:
  /// From the text of /proc/PID/mountinfo.
  explicit MountTable(std::string_view text);
  static MountTable own();

  const std::vector<Mount>& all() const { return mounts_; }
  /// The mount that holds a path without symlinks.
  Mount holding(const Path& path) const;
  /// `path` without its symlinks, as far as it exists. Nothing is looked up on a filesystem that does not answer.
  Path resolve(const Path& path) const;

  /// Of the visible mounts of the same filesystem, the one that shows most of it, and then the one nearest to `/`.
  Mount topmost(const Mount& mount) const;
  /// Its device and its path within that filesystem, "254:0/srv/work", which are the same through every mount.
  std::string locate(const Path& path) const;

 private:
  std::vector<Mount> mounts_;
};

}  // namespace headroom
