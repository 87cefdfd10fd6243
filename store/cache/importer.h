#pragma once

#include <functional>

#include "store/cache/cache.h"
#include "store/cache/repository.h"

namespace headroom {

/// Puts an image into the cache, deduplicated at once. No collection runs while this lives, so its parts need no grace,
/// and what it leaves without a tag goes with the next one.
class Importer {
 public:
  Importer(Cache& cache, std::string_view repository, std::size_t threads);

  /// A folder on the cache's filesystem for the caller's scratch files. Collection clears it.
  Path scratch_folder() const;

  /// Throws a `corrupt` error if the file's bytes do not have this digest. `progress` gets the share that is done.
  void add_blob(const cache::File& file, const Digest& digest, const std::function<void(double)>& progress);
  /// After what it names. `tag` may be empty.
  void add_manifest(const StoredManifest& manifest, std::string_view tag);

 private:
  void copy(const cache::File& file, const Digest& digest);

  Cache::Parts& parts_;
  cache::Repository repository_;
  std::size_t threads_;
  cache::File lock_;
};

}  // namespace headroom
