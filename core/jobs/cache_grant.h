#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "core/config/http_config.h"
#include "oci/credentials.h"

/// What the agent tells a job that asks for its build cache.
namespace headroom {

/// Takes "origin", and from a hook also the job's "process". Any user who reaches the socket may ask.
constexpr const char* kGrantCache = "cache-grant";

/// A pod posts to this path at its node's agent, with "origin" in the query, and a token for this audience.
constexpr const char* kPodGrantPath = "/cache-grant";
constexpr const char* kPodAudience = "headroom";

/// In a job's pod: the address and port of its node's agent.
inline std::optional<std::string> agent_of_pod() { return environment("HEADROOM_AGENT"); }

/// No `[[http.user]]` can have this name.
constexpr const char* kJobUser = "headroom,job";

struct CacheGrant {
  struct Repository {
    std::string name;
    std::vector<std::string> tags;  ///< Without Podman's, which has one for each step.
  };

  std::string password;
  /// The registry's names on this host, with their port. A client has one login for each name.
  std::vector<std::string> hosts;
  std::optional<std::string> host_for_containers;
  bool tls = false;
  std::string own;                 ///< The repository that the job may write.
  std::vector<Repository> filled;  ///< Those that it may read and that have tags, its own first.
  std::int64_t since = 0;          ///< Changes each time that the registry starts or fails the job.

  Credentials login() const { return {kJobUser, password}; }
};

/// The `hosts` of a registry that listens at this address.
std::vector<std::string> names_on_this_host(ListenAddress address);

Json to_json(const CacheGrant& grant);
CacheGrant cache_grant_from(const Json& json);

}  // namespace headroom
