#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "store/cache/blobs.h"
#include "store/cache/repository.h"
#include "store/cache/upload.h"

namespace headroom::cache {

/// The uploads under way. Each is a file, which is locked while an `Upload` has it.
class Uploads {
 public:
  Uploads(const CacheFolder& root, const Blobs& blobs) : root_{root}, blobs_{blobs} {}

  std::unique_ptr<Upload> begin(const Repository& repository);
  std::unique_ptr<Upload> resume(const Repository& repository, std::string_view id);
  /// Removes those that have been paused for `grace`, and counts them.
  std::uint64_t expire(Duration grace);

 private:
  class Open;

  /// The SHA-256 of an upload's first `size` bytes, which saves reading them again.
  struct Progress {
    Hasher hasher{"sha256"};
    std::uint64_t size = 0;
  };

  Path path_of(const Repository& repository, std::string_view id) const;

  const CacheFolder& root_;
  const Blobs& blobs_;
  std::mutex mutex_;
  std::map<Path, Progress> paused_;
};

}  // namespace headroom::cache
