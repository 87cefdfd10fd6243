#include "core/jobs/pod_origin.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

/// It begins with the system, so that no pod of one can name a scope of another.
std::string server_of(const CiPod& job) {
  if (job.system == CiPod::System::arc) return "github";
  const std::vector<std::string_view> parts = split(job.url, '/');  // The scheme, the host, and the path's.
  if (job.system == CiPod::System::gitlab) return parts.size() > 1 ? fmt::format("gitlab.{}", parts[1]) : "gitlab";
  return parts.size() > 2 ? fmt::format("buildkite.{}", parts[2]) : "buildkite";
}

/// Where the job's word and the pod's differ, the ref has both. No real one has a space, so that is nobody else's.
std::string ref_of(const CiPod& job, const std::string& claimed) {
  if (job.ref.empty()) return claimed;
  if (job.ref.starts_with("refs/pull/") || job.ref.starts_with("refs/merge-requests/")) {
    const std::vector<std::string_view> parts = split(job.ref, '/');
    if (parts.size() > 2) return fmt::format("pr-{}", parts[2]);
  }
  if (job.system == CiPod::System::arc) {
    // That is the workflow's ref. A workflow of the default branch may run for another, or for a pull request.
    const bool is_its = (claimed.starts_with("branch-") && job.ref == "refs/heads/" + claimed.substr(7)) ||
                        (claimed.starts_with("tag-") && job.ref == "refs/tags/" + claimed.substr(4));
    return is_its ? claimed : fmt::format("{} at {}", claimed, job.ref);
  }
  // The pod has only the name, and the job adds the kind.
  if (claimed.starts_with("pr-")) return fmt::format("{} {}", claimed, job.ref);
  return (claimed.starts_with("tag-") ? "tag-" : "branch-") + job.ref;
}

}  // namespace

void add_runner_status(const Json& status, CiPod& job) {
  if (std::string repository = status["jobRepositoryName"].string(); !repository.empty())
    job.project = std::move(repository);
  // "acme/web/.github/workflows/ci.yml@refs/heads/main". The ref of another repository's workflow says nothing.
  const std::string workflow = status["jobWorkflowRef"].string();
  const std::size_t at = workflow.find('@');
  if (at != std::string::npos && to_lower(workflow).starts_with(to_lower(job.project) + "/"))
    job.ref = workflow.substr(at + 1);
}

bool lacks_repository(const CiPod& job) {
  return job.system == CiPod::System::arc && job.project.find('/') == std::string::npos;
}

JobOrigin origin_of_pod(const Pod& pod, const CiPod& job, const JobOrigin& claimed) {
  if (lacks_repository(job)) {
    throw Error{ErrorKind::denied,
                fmt::format("ARC has not said which repository the pod {} works for", pod.full_name()),
                Hint{"let headroom's service account get ephemeralrunners.actions.github.com"}};
  }
  if (job.project.empty()) {
    throw Error{ErrorKind::denied, fmt::format("the pod {} names no project", pod.full_name()),
                Hint{"use a release of its CI system that annotates its pods"}};
  }
  return {fmt::format("{}.{}", pod.name_space, server_of(job)), job.project, ref_of(job, claimed.ref),
          claimed.default_branches};
}

}  // namespace headroom
