#pragma once

#include "core/jobs/job_origin.h"
#include "core/kubernetes/ci_pods.h"

/// Whose code a pod runs. Touches neither network nor clock.
namespace headroom {

/// Adds what the status of ARC's EphemeralRunner says, which alone knows the job that the pod has got.
void add_runner_status(const Json& status, CiPod& job);

/// Whether the pod's project is a whole organisation or enterprise so far.
bool lacks_repository(const CiPod& job);

/// The server and the project are the pod's, and so is the ref as far as the pod has one. Only the rest is taken from
/// what the job has `claimed`. Anyone who can make a pod can give it any labels, so the server includes its namespace.
/// Throws a `denied` error if the pod names no project.
JobOrigin origin_of_pod(const Pod& pod, const CiPod& job, const JobOrigin& claimed);

}  // namespace headroom
