#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "store/cache/blobs.h"
#include "store/cache/repository.h"
#include "store/cache/upload.h"

namespace headroom::cache {

/// A client goes on with its upload within moments. One that has not for this long has most likely died.
constexpr Duration kDeadAfter = std::chrono::minutes{1};

struct UploadFile {
  std::string name;  ///< In the folder of uploads.
  Bytes size;        ///< On disk.
  TimePoint last_added;

  bool is_dead() const { return wall_time() - last_added >= kDeadAfter; }
};

/// The uploads under way. Each is a file, which is locked while an `Upload` has it.
class Uploads {
 public:
  Uploads(const CacheFolder& root, const Blobs& blobs) : root_{root}, blobs_{blobs} {}

  std::unique_ptr<Upload> begin(const Repository& repository);
  std::unique_ptr<Upload> resume(const Repository& repository, std::string_view id);
  /// Removes those that have been paused for `grace`, and counts them.
  std::uint64_t expire(Duration grace);
  /// The same for one of them. False if it stays, as while a request has it.
  bool expire(const std::string& name, Duration grace);
  std::vector<UploadFile> all() const;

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
