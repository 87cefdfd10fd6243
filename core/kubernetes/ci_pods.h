#pragma once

#include <optional>
#include <string>

#include "core/config/kubernetes_config.h"
#include "core/kubernetes/pod.h"

namespace headroom {

/// What a CI system has written on a pod that it made for a job.
struct CiPod {
  enum class System { arc, gitlab, buildkite };

  System system = System::arc;
  /// As a hook would name it: "acme/web", or Buildkite's pipeline. ARC's runners of a whole organisation or enterprise
  /// have its name alone. Empty if the pod does not say.
  std::string project;
  std::string job;  ///< The same each time the job runs. ARC shows only its scale set, and Buildkite its pipeline.
  std::string run;  ///< The system's own id of this run, or else the pod's name.
  std::string ref;  ///< The branch or tag. Empty with ARC, whose pod is made before it has a job.
  std::string url;  ///< Of the job's or the build's page. Empty with ARC.

  bool operator==(const CiPod&) const = default;
};

/// Nothing for any other pod, such as a listener or a manager of those systems, and outside `job_namespaces`.
std::optional<CiPod> as_ci_pod(const Pod& pod, const KubernetesConfig& config);

}  // namespace headroom
