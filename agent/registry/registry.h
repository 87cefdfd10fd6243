#pragma once

#include <list>

#include "agent/registry/access.h"
#include "agent/registry/mirror.h"
#include "agent/registry/traffic.h"

namespace headroom::registry {

/// Where a request has come in.
struct Port {
  std::optional<std::string> upstream;  ///< On a mirror's own port, every name is that registry's, as if `ns` said so.
  /// Any container reaches it, so it serves only build caches, and mirrors that have no login of their own.
  bool on_bridge = false;
};

/// The OCI distribution API 1.1 over the cache. Safe from any thread.
class Registry {
 public:
  /// Reads the password files.
  Registry(const HttpConfig& config, Cache& cache, Traffic& traffic, const JobLogins& jobs);

  /// Whether the request comes from someone who may pull.
  bool may_read(const http::Request& request) const { return !access_.refuse(request, {Endpoint::catalog}, false); }

  /// Answers a request under /v2/.
  http::Answer answer(const http::Request& request, const Port& port = {});

  /// When it last failed a request of a job that writes this scope, in a way that can fail a build.
  TimePoint last_failure_in(const std::string& scope) const;

  /// Call it now and then.
  void tidy();
  /// Makes every request that waits for an upstream end.
  void stop();

 private:
  http::Answer dispatch(const http::Request& request, const Port& port);
  http::Response issue_token(const http::Request& request, const Port& port);
  http::Answer serve(const http::Request& request, const Route& route, const Port& port,
                     http::Answer (*run)(const Call&));
  void count(const http::Request& request, const Route& route, const http::Answer& answer);
  http::Answer watched(const http::Request& request, http::Answer answer);
  void note_failure(const std::optional<CacheScopes>& job);

  Cache& cache_;
  Traffic& traffic_;
  Access access_;
  std::list<Mirror> mirrors_;
  std::atomic<bool> warned_of_bypass_{false};
  mutable std::mutex failures_mutex_;
  std::map<std::string, TimePoint> last_failures_;
};

}  // namespace headroom::registry
