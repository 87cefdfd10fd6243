#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/inventory/inventory.h"
#include "store/state/index.h"

namespace headroom {

struct DedupeReport {
  struct OnFilesystem {
    Path mount;
    std::string type;
    bool shares_extents = false;  ///< Otherwise only the blobs of layouts are shared, by hard links.
    std::uint64_t files = 0;      ///< Copies that were, or would be, replaced by a reference.
    Bytes planned;
    Bytes freed;           ///< By the filesystem's own figures, which other writers move too.
    Bytes xfs_would_free;  ///< Beyond `planned`, where extents cannot be shared.
  };

  bool dry_run = false;
  bool interrupted = false;  ///< The next run goes on from here.
  Bytes planned;
  Bytes freed;
  Bytes hashed;  ///< File content that was read.
  std::vector<OnFilesystem> filesystems;
  std::vector<std::string> warnings;
};

/// Whether to read the layers of a filesystem that cannot share extents, only to say what xfs would free.
enum class XfsEstimate { make, skip };

/// Shares identical data in place across all sources of each filesystem. A dry run changes only the
/// index. Hashes and sharing are recorded as it goes, so a stop loses next to nothing.
DedupeReport dedupe(const Inventory& inventory, Index& index, bool dry_run, const std::stop_token& stop,
                    XfsEstimate estimate = XfsEstimate::make);

}  // namespace headroom
