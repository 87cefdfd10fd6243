#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/folder.h"
#include "os/filesystem.h"

namespace headroom {

/// Bytes and inodes set aside on a filesystem, because an engine must write in order to delete. It is given back in
/// slices, since a running job takes whatever comes free at once.
class Ballast {
 public:
  static constexpr std::string_view kFolder = ".headroom-ballast";
  static constexpr int kSlices = 8;

  /// The first of `places` that has ballast, else the first.
  static Path choose_parent(const std::vector<Path>& places);

  explicit Ballast(Path parent) : parent_{std::move(parent)} {}

  Space size() const;
  int slices() const { return slices_in(size()); }
  static int slices_in(Space size);

  /// Makes the ballast `bytes` large, slice by slice, as long as `floor` stays available, and says whether it got
  /// all of its `slices`.
  bool fill(Bytes bytes, Filesystem filesystem, Space floor, int slices = kSlices);

  /// Gives one slice back. False if there is none.
  bool release();

 private:
  /// Nothing unless it is this user's own: its parent may be open to jobs.
  std::optional<Folder> folder() const;

  Path parent_;
};

/// So little is available that ordinary writes fail.
bool is_full(const Filesystem& filesystem);

}  // namespace headroom
