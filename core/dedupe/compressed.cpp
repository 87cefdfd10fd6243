#include "core/dedupe/compressed.h"

#include <map>
#include <set>
#include <unordered_set>

#include "core/inventory/measure.h"

namespace headroom {
namespace {

/// The positions of files, by layer.
using FileSet = std::map<std::uint32_t, std::set<std::uint32_t>>;

std::vector<BtrfsExtent> extents_of(const Layer& layer, const FileRecord& record) try {
  const std::optional<Fd> file = open_recorded(layer, record);
  struct stat status {};
  if (!file || ::fstat(file->get(), &status) != 0) return {};
  return btrfs_extents(file->get(), status.st_ino).value_or(std::vector<BtrfsExtent>{});
} catch (const Error&) {
  return {};  // The step that needs this file says why.
}

/// What the blocks of these files cost that are not yet in `seen`, to which they are added.
Bytes add_blocks(const Btrfs& btrfs, const Pool& pool, const FileSet& files, std::unordered_set<std::uint64_t>& seen) {
  Bytes sum;
  for (const auto& [layer, positions] : files) {
    if (pool.stopped()) break;
    const std::vector<FileRecord> records = pool.files(layer);
    for (const std::uint32_t position : positions) {
      if (position >= records.size()) continue;
      for (const BtrfsExtent& extent : extents_of(*pool.layers[layer], records[position])) {
        if (extent.address != 0 && seen.insert(extent.address).second) sum += btrfs.cost_of(extent);
      }
    }
  }
  return sum;
}

}  // namespace

Bytes freed_on_btrfs(const Btrfs& btrfs, const Pool& pool, const SharingPlan& plan) {
  FileSet keepers;
  FileSet copies;
  for (const SharingPlan::Step& step : plan.steps) {
    keepers[step.keeper.layer].insert(step.keeper.file);
    copies[step.copy.layer].insert(step.copy.file);
  }
  std::unordered_set<std::uint64_t> seen;
  add_blocks(btrfs, pool, keepers, seen);
  return add_blocks(btrfs, pool, copies, seen);
}

}  // namespace headroom
