#pragma once

#include <vector>

#include "model/listing.h"

namespace headroom {

/// A builder keeps several small blobs for each build in its history, which no item holds and no prune frees. This
/// joins those of a few minutes into one layer, so that scans and dedupes do not slow down with the number of builds.
/// Blobs under a root that two listings have stay apart, since those share a layer only by its path.
void group_history_blobs(const std::vector<Listing*>& listings);

}  // namespace headroom
