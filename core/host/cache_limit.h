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

/// If the cache is over its limit, prunes tags until it is a tenth below. Those that are held stay, and so does the
/// latest; a warning says if that is too much. It needs no lock on the state folder.
Trimming keep_cache_limit(Cache& cache, const Config& config, const Path& state_folder,
                          const std::stop_token& stop = {});

}  // namespace headroom
