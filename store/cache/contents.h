#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "store/cache/blobs.h"

namespace headroom::cache {

/// The layers that a manifest offers to an engine. An index has none of its own.
struct Contents {
  struct Layer {
    Digest blob;
    Bytes size;
    std::optional<Digest> chain;  ///< In an image whose config is here.
    bool is_step = false;         ///< In a build cache: the result of a step, rather than a layer of a base.
  };

  bool is_build_cache = false;
  std::vector<Layer> layers;
};

/// Reads manifests with their configs, and remembers a bounded number of them. Safe from any thread.
class ContentsReader {
 public:
  explicit ContentsReader(const Blobs& blobs) : blobs_{blobs} {}

  /// Never null. What is absent, damaged or malformed says less, and is no error.
  std::shared_ptr<const Contents> of(const Digest& manifest);

 private:
  const Blobs& blobs_;
  std::mutex mutex_;
  std::map<Digest, std::shared_ptr<const Contents>> known_;
  std::size_t layers_ = 0;  ///< The manifests and layers in `known_`.
};

}  // namespace headroom::cache
