#pragma once

#include "agent/http_service.h"
#include "core/config/config.h"

namespace headroom {

/// The cache and the ports that serve it. A reload leaves it alone where it can, so that transfers go on.
class CacheService {
 public:
  CacheService(const Config& config, const Path& state_folder, Monitor& monitor);

  Cache& cache() { return cache_; }
  void tick();

  /// Whether starting again with `config` would change nothing, passwords and certificates included.
  bool suits(const Config& config) const;

 private:
  const CacheConfig settings_;
  const std::optional<HttpConfig> http_settings_;
  const std::vector<std::optional<std::string>> files_;
  Cache cache_;
  std::optional<HttpService> http_;
};

}  // namespace headroom
