#pragma once

#include <atomic>
#include <cstdint>

namespace headroom::registry {

/// A mirror adds this header, with the value MISS, to what it had to fetch.
constexpr const char* kCacheHeader = "X-Cache";

/// What the registry has done, for those who watch it from other threads.
struct Traffic {
  struct Lookups {
    std::atomic<std::uint64_t> hits{0};
    std::atomic<std::uint64_t> misses{0};
  };

  std::atomic<bool> moved{false};   ///< Set for each request and each part of a body, in or out. The reader resets it.
  std::atomic<bool> stored{false};  ///< Likewise, when the cache may have gained or lost something.
  Lookups manifests;
  Lookups blobs;
  std::atomic<std::uint64_t> served_bytes{0};
};

}  // namespace headroom::registry
