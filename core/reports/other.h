#pragma once

#include <stop_token>
#include <vector>

#include "core/inventory/inventory.h"
#include "os/processes.h"

namespace headroom {

/// What fills a filesystem besides the sources: the explanation of `unaccounted`.
struct OtherUsage {
  struct LargeFolder {
    Path path;
    Space size;  ///< Without the sources' data, and without the folders beneath it that are listed themselves.
  };

  Path mount;
  Space total;                       ///< Of all files that no source owns.
  std::vector<LargeFolder> folders;  ///< Largest first.
  std::vector<DeletedFile> deleted;  ///< Largest first.
  std::uint64_t unreadable_folders = 0;
};

/// Walks each filesystem that holds a source, or without any the inventory's others, but for its layers. This takes
/// about as long as `du -x`.
std::vector<OtherUsage> find_other_usage(const Inventory& inventory, const std::stop_token& stop);

}  // namespace headroom
