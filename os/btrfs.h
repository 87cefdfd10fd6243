#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>
#include <vector>

#include "os/filesystem.h"

/// `st_blocks` and FIEMAP give a file's size before compression. The real one is in btrfs's own trees, which only a
/// process with CAP_SYS_ADMIN may search.
namespace headroom {

/// A stretch of a file, and the blocks that it refers to. Those stay whole while any of them is referred to.
struct BtrfsExtent {
  std::uint64_t offset = 0;
  Bytes length;
  std::uint64_t address = 0;
  Bytes on_disk;  ///< For data that lies in the tree itself, which has no address, its bytes there.
};

/// In the order of their offsets, without holes. `near` is any open file or folder of the inode's subvolume.
std::optional<std::vector<BtrfsExtent>> btrfs_extents(int near, ino_t inode);

/// A btrfs filesystem whose trees can be searched.
class Btrfs {
 public:
  struct FileSize {
    Bytes stored;   ///< With its part of the trees.
    Bytes pending;  ///< Not yet written out, and so not yet compressed.
  };

  /// Nothing for any other.
  static std::optional<Btrfs> of(const Filesystem& filesystem);

  const std::string& uuid() const { return uuid_; }
  FileSize size_of(int near, const struct stat& status) const;
  /// What these blocks take, with their checksums and their record.
  Bytes cost_of(const BtrfsExtent& extent) const;

 private:
  Bytes in_trees(std::uint64_t bytes) const;

  std::string uuid_;
  Bytes block_;
  double tree_copies_ = 1;
};

/// The folder in /sys that links to each device of the btrfs at `point`. Empty if that cannot be asked.
Path btrfs_device_list(const Path& point);

/// Whether it is mounted so that new files are compressed.
bool compresses(const Filesystem& filesystem);

}  // namespace headroom
