#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"

namespace headroom {

/// Whether `path` is `folder` or lies beneath it, going by their text.
bool lies_in(const Path& path, const Path& folder);

/// `path` without its symlinks, as far as it exists and can be read.
Path real_path(const Path& path);

struct Mount {
  std::string device;  ///< "254:0"
  Path source;         ///< The folder of that filesystem which is mounted: "/" unless it is a bind mount.
  Path point;
  std::string type;
};

/// The mounts that one process sees.
class MountTable {
 public:
  /// From the text of /proc/PID/mountinfo.
  explicit MountTable(std::string_view text);
  static MountTable own();

  const std::vector<Mount>& all() const { return mounts_; }
  /// The mount that holds a path without symlinks.
  Mount holding(const Path& path) const;
  /// Its device and its path within that filesystem, "254:0/srv/work", which are the same through every mount.
  std::string locate(const Path& path) const;

 private:
  std::vector<Mount> mounts_;
};

}  // namespace headroom
