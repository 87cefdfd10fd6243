#pragma once

#include <memory>
#include <string>

#include "store/cache/cache.h"

namespace headroom::cache {

class CacheFolder;

/// Counts a hit once `reader` has been read from its start to its end. A count that cannot be written is dropped.
std::unique_ptr<BlobReader> counting_hit(Cache& cache, std::string repository, const Digest& digest, bool mirrored,
                                         std::unique_ptr<BlobReader> reader);

/// All zero if the file is absent or malformed.
CacheHits read_hits(const CacheFolder& root);

}  // namespace headroom::cache
