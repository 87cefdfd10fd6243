#pragma once

#include <list>

#include "agent/registry/access.h"
#include "agent/registry/mirror.h"
#include "agent/registry/traffic.h"

namespace headroom::registry {

/// The OCI distribution API 1.1 over the cache. Safe from any thread.
class Registry {
 public:
  /// Reads the password files.
  Registry(const HttpConfig& config, Cache& cache, Traffic& traffic);

  /// Whether the request comes from someone who may pull.
  bool may_read(const http::Request& request) const { return !access_.refuse(request, {Endpoint::catalog}, false); }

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
  void count(const http::Request& request, const Route& route, const http::Answer& answer);
  http::Answer watched(const http::Request& request, http::Answer answer) const;

  Cache& cache_;
  Traffic& traffic_;
  Access access_;
  std::list<Mirror> mirrors_;
};

}  // namespace headroom::registry
