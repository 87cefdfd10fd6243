#pragma once

#include <vector>

#include "base/folder.h"
#include "core/expand/journal.h"
#include "model/pool_names.h"

namespace headroom {

/// The place to which a journal's roots move. Every call can be repeated after a kill.
class ExpandPool {
 public:
  explicit ExpandPool(const Journal& journal) : journal_{journal} {}

  /// Makes it, empty and attached.
  void make(const std::vector<ExpandPlan::Part>& parts) const;
  /// Mounts it unless it is. Throws if a part is missing.
  void attach() const;
  /// Deletes it with all that it holds.
  void discard() const;

  Path path() const;
  /// Where a root's data lies in it.
  Path place_of(const Path& root) const;

  /// The length of the file on a disk. Zero where the pool is a folder.
  Bytes taken_on(const Path& disk) const;
  /// Makes the files so long, with all their blocks allocated, and has the filesystem use them.
  void grow(const std::vector<ExpandPlan::Part>& parts) const;

  /// The least that `give_back_unused` frees on a disk.
  Bytes unused_on(const Path& disk) const;
  /// Frees the files' blocks that hold no data. Nothing may be using the pool, until `reserve` has taken them again.
  void give_back_unused() const;
  void reserve() const;

 private:
  bool is_joined() const { return journal_.method == ExpandPlan::Method::join; }
  bool is_mounted() const;
  void unmount() const;
  Folder folder_on(const Path& disk) const;
  Fd open_part(const Path& disk) const;
  std::uint64_t device_number(const Path& disk) const;

  const Journal& journal_;
};

/// Where mkfs.btrfs is. Empty if it is not installed.
Path find_mkfs();

}  // namespace headroom
