#pragma once

#include <sys/stat.h>

#include <optional>
#include <set>
#include <vector>

#include "base/files.h"
#include "model/listing.h"
#include "model/measurement.h"
#include "os/filesystem.h"

namespace headroom {

struct MeasuredLayer {
  Space size;
  std::vector<FileRecord> files;       ///< For a layer without a stamp, only those that share something.
  std::optional<std::string> failure;  ///< Why `size` is only a part.
};

/// Walks layers in parallel, reading no file content. A layer that has vanished measures nothing. The walk of one
/// that is `bounded` ends with a failure at millions of files.
std::vector<MeasuredLayer> measure(const std::vector<std::pair<const Layer*, const Filesystem*>>& layers,
                                   const std::set<const Layer*>& bounded = {});

/// Opens a file of a layer for reading. Nothing if it is gone, or is no longer a regular file of that size.
std::optional<Fd> open_recorded(const Layer& layer, const FileRecord& file);

/// The range for a file that has only `links_here` of its hard links in a layer.
SharedRange linked_inode(const struct stat& status, Bytes size, std::uint32_t links_here);

/// What an open file shares now: its inode if it has more links than `links_here`, else its shared extents.
std::vector<SharedRange> shared_ranges(const Fd& file, const Filesystem& filesystem, std::uint32_t links_here = 1);

}  // namespace headroom
