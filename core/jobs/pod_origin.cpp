#include "core/jobs/pod_origin.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

std::string server_of(const CiPod& job) {
  if (job.system == CiPod::System::arc) return "github";
  const std::vector<std::string_view> parts = split(job.url, '/');  // The scheme, the host, and the path's.
  if (job.system == CiPod::System::gitlab) return std::string{parts.size() > 1 ? parts[1] : "gitlab"};
  return parts.size() > 2 ? fmt::format("{}.buildkite.com", parts[2]) : "buildkite.com";
}

std::string ref_of(const std::string& of_pod, const std::string& claimed) {
  if (of_pod.empty()) return claimed;
  if (of_pod.starts_with("refs/pull/") || of_pod.starts_with("refs/merge-requests/")) {
    const std::vector<std::string_view> parts = split(of_pod, '/');
    if (parts.size() > 2) return fmt::format("pr-{}", parts[2]);
  }
  // The pod has only the name. No kind that the job adds to it leads to the scope of another name.
  if (claimed.starts_with("pr-")) return fmt::format("{} {}", claimed, of_pod);
  return (claimed.starts_with("tag-") ? "tag-" : "branch-") + of_pod;
}

}  // namespace

void add_runner_status(const Json& status, CiPod& job) {
  if (std::string repository = status["jobRepositoryName"].string(); !repository.empty())
    job.project = std::move(repository);
  // That is the workflow's ref, which may be a branch although the job runs a pull request's code. The reverse cannot
  // happen.
  const std::string workflow = status["jobWorkflowRef"].string();
  if (const std::size_t at = workflow.rfind("@refs/pull/"); at != std::string::npos) job.ref = workflow.substr(at + 1);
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
  return {fmt::format("{}.{}", pod.name_space, server_of(job)), job.project, ref_of(job.ref, claimed.ref),
          claimed.default_branches};
}

}  // namespace headroom
