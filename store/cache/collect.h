#pragma once

#include "store/cache/parts.h"

namespace headroom::cache {

/// As `Cache::collect`, for a caller that holds the packs' lock.
Collection collect(Cache::Parts& parts, const std::stop_token& stop);

}  // namespace headroom::cache
