#pragma once

#include "agent/http_service.h"
#include "agent/pod_roster.h"
#include "commands/message.h"
#include "core/config/config.h"
#include "core/jobs/cache_grant.h"
#include "core/jobs/job_roster.h"

namespace headroom {

/// The cache and the ports that serve it. A reload leaves it alone where it can, so that transfers go on.
class CacheService {
 public:
  CacheService(const Config& config, const Path& state_folder, Monitor& monitor);
  ~CacheService();

  Cache& cache() { return cache_; }
  void tick();

  /// Answers `kGrantCache`, with a login that lasts no longer than `lifetime`. Safe from any thread.
  Reply grant(const Json& asked, const Caller& caller, Duration lifetime);

  /// Whether starting again with `config` would change nothing, passwords and certificates included.
  bool suits(const Config& config) const;

 private:
  CacheGrant issue(const JobOrigin& origin, const ProcessId& holder, uid_t user, Duration lifetime);
  void serve_pods(const Config& config, const Path& state_folder);
  http::Response grant_to_pod(const http::Request& request, Duration lifetime);

  const CacheConfig settings_;
  const KubernetesConfig node_settings_;
  const std::optional<HttpConfig> http_settings_;
  const std::vector<std::optional<std::string>> files_;
  const TimePoint since_ = wall_time();
  std::optional<JobRoster> roster_;  ///< With `builds = true`.
  std::optional<PodRoster> pods_;    ///< With a port for them.
  Cache cache_;
  std::optional<HttpService> http_;
};

}  // namespace headroom
