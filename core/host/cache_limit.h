#pragma once

#include <string>
#include <vector>

#include "core/config/config.h"
#include "store/cache/cache.h"

namespace headroom {

struct Trimming {
  std::vector<std::string> tags;  ///< Those that were removed.
  Collection collection;
};

/// The limit in bytes, for the cache in `folder`, which need not exist yet.
Bytes cache_limit(const CacheConfig& config, const Path& folder);

/// If the cache is over its limit, removes the tags that were used longest ago until it is a tenth below. Those that
/// are pinned, younger than `min_age` or in their grace stay, and so does the latest; a warning says if that is too
/// much.
Trimming trim_cache(Cache& cache, const Config& config, const Path& state_folder, const std::stop_token& stop = {});

}  // namespace headroom
