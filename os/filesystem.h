#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/bytes.h"
#include "base/files.h"
#include "os/mounts.h"

namespace headroom {

/// The amounts of free space at which a kubelet acts on a filesystem.
struct KubeletLines {
  Space eviction;        ///< With less, it evicts pods.
  Bytes collection;      ///< With less, it removes images by itself.
  bool guessed = false;  ///< These are its defaults, as its own settings could not be read.

  bool operator==(const KubeletLines&) const = default;
};

/// From now on, every `Filesystem` of these ids in this process counts as full at its line of eviction. The lines
/// stand for as long as the result is kept.
[[nodiscard]] std::shared_ptr<const void> draw_kubelet_lines(std::map<std::string, KubeletLines> by_id);

/// One pool of space, however many paths, bind mounts or subvolumes lead to it.
struct Filesystem {
  std::string id;    ///< Its device, "254:0".
  Path mount;        ///< Its topmost mount, which is its name everywhere.
  Path place;        ///< The first path that led to it, or that path's nearest parent that exists.
  std::string type;  ///< "ext4", "xfs", "btrfs"
  Bytes block;
  Space size;       ///< No inodes where they are made on demand, as on btrfs.
  Space used;       ///< As `df` has it.
  Space available;  ///< To users other than root. On a Kubernetes node, before pods are evicted.
  KubeletLines kubelet;
  Space overdrawn;  ///< How far it is past the line of eviction.

  bool shares_extents() const { return type == "xfs" || type == "btrfs"; }
  /// What a file takes beyond its blocks. ext4 sets its inodes aside when it is made.
  Bytes inode_cost() const { return {type == "xfs" ? 512U : 0U}; }

  /// Reads the figures again. A network mount that does not answer keeps its last ones, or else throws `unreachable`.
  void refresh(Duration patience = kMountPatience);
  /// Waits until the figures show what was just deleted or shared, which xfs and btrfs release in the background.
  void settle();
};

/// The filesystems met so far, each once.
class Filesystems {
 public:
  /// The position of the filesystem that holds `path`, or would hold it if it were made.
  std::size_t add(const Path& path, Duration patience = kMountPatience);
  const std::vector<Filesystem>& all() const { return found_; }

 private:
  MountTable mounts_ = MountTable::own();
  std::vector<Filesystem> found_;
};

Filesystem filesystem_at(const Path& path);

/// `filesystem_at(path).kubelet`, for a caller who asks about one path many times a second.
KubeletLines kubelet_lines_at(const Path& path);

}  // namespace headroom
