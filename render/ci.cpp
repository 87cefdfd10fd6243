#include "render/ci.h"

#include <algorithm>

#include "base/text.h"
#include "render/ci_jobs.h"

namespace headroom {
namespace {

using Lines = std::vector<std::string>;
using Build = Pipeline::Build;
using Merge = Pipeline::Merge;

constexpr std::size_t kGitlabJobs = 500;
constexpr std::size_t kGitlabBytes = 1'000'000;
constexpr std::size_t kBuildkiteJobs = 500;

Lines build_keys(const Merge& merge, const Pipeline& pipeline) {
  Lines keys;
  for (const std::size_t build : merge.builds) keys.push_back("build-" + pipeline.builds[build].id);
  return keys;
}

/// Only its own line breaks are left, and no log takes any of it for a command.
std::string as_yaml(const Json& json) { return without_log_commands(json.pretty()) + "\n"; }

/// GitLab's hosted runners start a job in an image without Docker, and have no engine for it. The image's entry point
/// finds the service by itself, so no variable is set that would mislead a shell executor, which ignores both.
Json::Members docker_in_docker() {
  // Packets of Docker's usual size are lost on the arm64 runners.
  const Json engine = Json::object({{"name", "docker:29-dind"}, {"alias", "docker"}, {"command", Lines{"--mtu=1400"}}});
  return {{"image", "docker:29-cli"}, {"services", Json::array({engine})}};
}

Json::Members::value_type certificates_of_service() {
  return {"variables", Json::object({{"DOCKER_TLS_CERTDIR", "/certs"}})};
}

}  // namespace

std::string gitlab_pipeline(const Pipeline& pipeline, const std::string& builder, bool has_own_runners) {
  check_ci_limit("GitLab", pipeline.builds.size() + pipeline.merges.size(), kGitlabJobs, "jobs");
  const bool all_hosted = !has_own_runners && !pipeline.builds.empty() && pipeline.builds.front().job.labels.empty();
  const auto on_runner = [&](const PlannedJob& job, Json::Members members) {
    const Lines tags = labels_of(job, {}, {"saas-linux-small-arm64"});
    if (!tags.empty()) members.emplace_back("tags", tags);
    if (!all_hosted &&
        std::ranges::any_of(tags, [](const std::string& tag) { return tag.starts_with(kGitlabHostedTag); })) {
      std::ranges::move(docker_in_docker(), std::back_inserter(members));
      members.push_back(certificates_of_service());
    }
    return Json::object(members);
  };
  // Without a rule, the child of a merge request's pipeline would drop every job.
  Json::Members jobs{{"workflow", Json::object({{"rules", Json::array({Json::object({{"when", "always"}})})}})},
                     {"stages", Lines{"build", "merge"}}};
  // As defaults, they give way to those of a file that is included after this one.
  if (all_hosted) jobs.insert(jobs.end(), {{"default", Json::object(docker_in_docker())}, certificates_of_service()});
  for (const Build& build : pipeline.builds) {
    Json::Members job{{"stage", "build"}, {"script", script_of(build, builder)}};
    if (!build.merge.empty()) job.emplace_back("artifacts", Json::object({{"paths", Lines{build.metadata_file}}}));
    jobs.emplace_back("build-" + build.id, on_runner(build.job, job));
  }
  for (const Merge& merge : pipeline.merges) {
    const Json::Members job{
        {"stage", "merge"}, {"needs", build_keys(merge, pipeline)}, {"script", Lines{shell_line(merge.command)}}};
    jobs.emplace_back("merge-" + merge.id, on_runner(job_of(merge, pipeline), job));
  }
  // A child pipeline without jobs fails.
  if (pipeline.builds.empty())
    jobs.emplace_back("nothing-to-build", Json::object({{"stage", "build"}, {"script", Lines{"true"}}}));
  std::string text = as_yaml(Json::object(jobs));
  check_ci_limit("GitLab", text.size(), kGitlabBytes, "bytes");
  return text;
}

std::string buildkite_pipeline(const Pipeline& pipeline, const std::string& builder) {
  check_ci_limit("Buildkite", pipeline.builds.size() + pipeline.merges.size(), kBuildkiteJobs, "jobs");
  const auto step = [](const std::string& key, const PlannedJob& job, const Lines& commands) {
    Json::Members agents;
    const std::vector<std::string> labels = labels_of(job, {}, {"arch=arm64"});
    const bool names_queue =
        std::ranges::any_of(labels, [](const std::string& label) { return label.starts_with("queue="); });
    for (const std::string& label : labels) {
      const std::size_t equals = label.find('=');
      const bool queue = equals == std::string::npos && agents.empty() && !names_queue;
      agents.emplace_back(queue ? "queue" : label.substr(0, equals), queue ? label
                                                                     : equals == std::string::npos
                                                                         ? "true"
                                                                         : label.substr(equals + 1));
    }
    const Json json = Json::object({{"key", key}, {"label", key}, {"commands", commands}});
    return agents.empty() ? json : json.with("agents", Json::object(agents));
  };
  std::vector<Json> steps;
  for (const Build& build : pipeline.builds) {
    const Json json = step("build-" + build.id, build.job, script_of(build, builder));
    steps.push_back(build.merge.empty() ? json : json.with("artifact_paths", Lines{build.metadata_file}));
  }
  for (const Merge& merge : pipeline.merges) {
    Lines commands;
    for (const std::size_t build : merge.builds) {
      commands.push_back(
          shell_line({"buildkite-agent", "artifact", "download", pipeline.builds[build].metadata_file, "."}));
    }
    commands.push_back(shell_line(merge.command));
    steps.push_back(
        step("merge-" + merge.id, job_of(merge, pipeline), commands).with("depends_on", build_keys(merge, pipeline)));
  }
  // Buildkite reads `$$` as a dollar, and `\$` too. A backslash stands only within single quotes, where `''` is
  // nothing.
  return replace_all(replace_all(as_yaml(Json::object({{"steps", Json::array(steps)}})), "\\$", "\\''$"), "$", "$$");
}

}  // namespace headroom
