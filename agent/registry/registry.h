#pragma once

#include <list>

#include "agent/registry/access.h"
#include "agent/registry/mirror.h"

namespace headroom::registry {

/// The OCI distribution API 1.1 over the cache. Safe from any thread.
class Registry {
 public:
  /// Reads the password files. `on_transfer` is called for each request and for each part of a body, in or out.
  Registry(const HttpConfig& config, Cache& cache, std::function<void()> on_transfer);

  /// Answers a request under /v2/. With `upstream`, every name is that mirrored registry's, as if `ns` said so.
  http::Answer answer(const http::Request& request, const std::optional<std::string>& upstream = {});

  /// Call it now and then.
  void tidy();
  /// Makes every request that waits for an upstream end.
  void stop();

 private:
  http::Answer dispatch(const http::Request& request, const std::optional<std::string>& upstream);
  http::Answer serve(const http::Request& request, const Route& route, const std::optional<std::string>& upstream,
                     http::Answer (*run)(const Call&));
  http::Answer watched(const http::Request& request, http::Answer answer) const;

  Cache& cache_;
  std::function<void()> on_transfer_;
  Access access_;
  std::list<Mirror> mirrors_;
};

}  // namespace headroom::registry
