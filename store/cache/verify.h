#pragma once

#include <functional>
#include <set>
#include <string>

#include "store/cache/cache.h"

namespace headroom {

struct Verification {
  std::uint64_t blobs = 0;
  Bytes bytes;
  std::set<std::string> damage;        ///< Each names a file and what is wrong with it.
  std::set<Digest> lost;               ///< Blobs that cannot be read back.
  std::set<std::string> tags_touched;  ///< Those that lead to a lost blob, or are damaged themselves.
  bool repaired = false;

  bool sound() const { return damage.empty(); }
};

/// Reads every blob back to its digest, and checks the packs, the index and the names. A repair rebuilds the index and
/// then removes what is still lost, with the manifests and tags that need it, so that clients push those again.
/// `progress` gets the share that is done.
Verification verify_cache(
    Cache& cache, bool repair, const std::function<void(double)>& progress = [](double) {});

}  // namespace headroom
