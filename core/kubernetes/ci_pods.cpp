#include "core/kubernetes/ci_pods.h"

#include <algorithm>

#include "base/text.h"

namespace headroom {
namespace {

std::string joined(std::vector<std::string> parts) {
  std::erase(parts, "");
  return join(parts, "/");
}

/// The path of a URL up to the last `marker`. Empty if there is none.
std::string path_before(const std::string& url, std::string_view marker) {
  const std::size_t from = url.find('/', url.find("//") + 2);
  const std::size_t to = url.rfind(marker);
  return to != std::string::npos && from < to ? url.substr(from + 1, to - from - 1) : "";
}

std::optional<CiPod> of_arc(const Pod& pod) {
  const auto label = [&](const std::string& name) { return pod.label("actions.github.com/" + name); };
  // A scale set's listener has the same labels, but for these two.
  const bool is_runner =
      pod.labels.contains("actions-ephemeral-runner") || pod.label("app.kubernetes.io/component") == "runner";
  if (!is_runner || label("scale-set-name").empty()) return std::nullopt;
  const std::string project =
      label("organization").empty() ? label("enterprise") : joined({label("organization"), label("repository")});
  return CiPod{CiPod::System::arc, project, joined({project, label("scale-set-name")}), pod.name};
}

std::optional<CiPod> of_gitlab(const Pod& pod) {
  const auto job = [&](const std::string& name) { return pod.annotation("job.runner.gitlab.com/" + name); };
  if (job("id").empty()) return std::nullopt;
  // A label cannot hold a slash, so only the URL has the whole path of a project in a subgroup.
  std::string project = path_before(job("url"), "/-/jobs/");
  const std::string id = pod.annotation("project.runner.gitlab.com/id");
  if (project.empty() && !id.empty()) project = "gitlab-project-" + id;
  return CiPod{CiPod::System::gitlab, project, joined({project, job("name")}), job("id"), job("ref"), job("url")};
}

std::optional<CiPod> of_buildkite(const Pod& pod) {
  const std::string run = pod.label("buildkite.com/job-uuid");
  if (run.empty()) return std::nullopt;
  // Older releases set only the URL, whose path is ORGANISATION/PIPELINE/builds/NUMBER, so a step could add a slug.
  const std::string path = path_before(pod.annotation("buildkite.com/build-url"), "/builds/");
  const std::string pipeline =
      path.empty() ? pod.annotation("buildkite.com/pipeline-slug") : path.substr(path.rfind('/') + 1);
  return CiPod{CiPod::System::buildkite,
               pipeline,
               pipeline.empty() ? "buildkite" : pipeline,
               run,
               pod.annotation("buildkite.com/build-branch"),
               pod.annotation("buildkite.com/build-url")};
}

}  // namespace

std::optional<CiPod> as_ci_pod(const Pod& pod, const KubernetesConfig& config) {
  const auto has_it = [&](const std::string& pattern) { return matches_pattern(pattern, pod.name_space); };
  if (std::ranges::none_of(config.job_namespaces, has_it)) return std::nullopt;
  std::optional<CiPod> found;
  for (const auto of_system : {of_buildkite, of_gitlab, of_arc}) {
    std::optional<CiPod> job = of_system(pod);
    // A system guards only its own keys, so one of the two is the job's own word. It is a job, but of no project.
    if (job && found) return CiPod{.system = found->system, .job = "unknown", .run = pod.name};
    if (job) found = std::move(job);
  }
  return found;
}

}  // namespace headroom
