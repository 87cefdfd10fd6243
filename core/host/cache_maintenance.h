#pragma once

#include <string>
#include <vector>

#include "core/config/config.h"
#include "store/cache/cache.h"
#include "store/cache/transfer/transfer.h"

namespace headroom {

struct Trimming {
  std::vector<std::string> tags;  ///< Those that were removed.
  Collection collection;
};

/// The limit in bytes, for the cache in `folder`, which need not exist yet.
Bytes cache_limit(const CacheConfig& config, const Path& folder);

/// If the cache is over its limit, removes dead uploads. If it still is without the others, prunes tags until it is a
/// tenth below. Those that are held stay, and so does the latest; a warning says if that is too much. It needs no lock
/// on the state folder.
Trimming keep_cache_limit(Cache& cache, const Config& config, const Path& state_folder,
                          const std::stop_token& stop = {});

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
