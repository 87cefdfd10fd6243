#pragma once

#include <string>
#include <vector>

#include "core/host/cache_limit.h"
#include "store/cache/transfer/transfer.h"

namespace headroom {

struct Tidying : Trimming {
  std::uint64_t deduplicated = 0;
};

/// All the maintenance that the cache can use, at full speed: collects, deduplicates what waits, compacts every pack
/// that has an unused piece, and keeps the limit.
Tidying tidy_cache(Cache& cache, const Config& config, const Path& state_folder, const Progress& progress);

/// Removes the tags that the names or patterns mean, and returns their names. "REPOSITORY@DIGEST" removes a manifest
/// with its tags. Throws, with nothing removed, if one of them means nothing.
std::vector<std::string> remove_from_cache(Cache& cache, const std::vector<std::string>& patterns);

}  // namespace headroom
