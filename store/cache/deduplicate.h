#pragma once

#include <functional>

#include "store/cache/parts.h"

namespace headroom::cache {

/// How a blob's deduplication is to run.
struct Pace {
  std::size_t threads = 1;
  /// Called every few MiB, from one thread at a time, with the share of the work that is done. False gives it up.
  std::function<bool(double)> proceed = [](double) { return true; };
};

enum class Outcome { deduplicated, better_whole, given_up };

/// Stores `blob` as a recipe and pieces. The recipe gets its name only after it has been read back to `digest`, so a
/// file with other bytes comes out as better kept whole. Needs the packs' lock.
Outcome deduplicate(Cache::Parts& parts, const File& blob, const Digest& digest, const Pace& pace);

/// The blobs that wait for deduplication. The smallest comes first, as it needs the least room.
std::vector<Digest> pending_blobs(Cache::Parts& parts);
/// Deduplicates one of them, and drops its original or keeps it for good. Needs the packs' lock.
Outcome settle(Cache::Parts& parts, const Digest& digest, const Pace& pace);

}  // namespace headroom::cache
