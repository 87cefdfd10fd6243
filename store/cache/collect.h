#pragma once

#include "store/cache/compact.h"

namespace headroom::cache {

/// As `Cache::collect`, for a caller that holds the packs' lock.
Collection collect(Cache::Parts& parts, Compaction compaction, const std::stop_token& stop);

}  // namespace headroom::cache
