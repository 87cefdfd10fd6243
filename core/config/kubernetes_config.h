#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "core/config/http_config.h"

namespace headroom {

/// The `[kubernetes]` table. In a pod, the defaults are that pod's own way to the API server.
struct KubernetesConfig {
  std::string node;  ///< This node's name. `NODE_NAME`, unless given.
  std::string api;   ///< The API server's URL. From `KUBERNETES_SERVICE_HOST` and `_PORT`, unless given.
  Path account = "/var/run/secrets/kubernetes.io/serviceaccount";  ///< Has `token` and `ca.crt`.
  bool taint = true;                                               ///< Whether the agent may taint the node.
  bool events = true;                                              ///< Whether it records events.
  std::optional<ListenAddress> listen;                             ///< Where this node's pods reach the cache.
  std::vector<std::string> job_namespaces{"*"};  ///< Patterns of those in which a pod can be a CI job.

  bool operator==(const KubernetesConfig&) const = default;
};

}  // namespace headroom
