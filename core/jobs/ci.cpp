#include "core/jobs/ci.h"

#include <algorithm>

#include "base/text.h"
#include "os/mounts.h"

namespace headroom {
namespace {

/// A runner starts a shell for the hook's script alone, which ends with it.
bool ends_with_the_hook(const ProcessFacts& process, CiSystem system) {
  if (process.name == "sudo" || process.name == "timeout") return true;
  const std::vector<std::string> words = command_line_of(process.id.pid);
  return system == CiSystem::github && (process.name == "bash" || process.name == "sh") && words.size() == 3 &&
         words[1] == "-e";
}

}  // namespace

JobIdentity identify_job(const Environment& variables) {
  const auto first = [&](std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (std::optional<std::string> value = variables(name)) return std::move(*value);
    }
    return std::string{};
  };
  const auto joined = [&](std::initializer_list<const char*> names) {
    std::vector<std::string> values;
    for (const char* name : names) {
      if (std::optional<std::string> value = variables(name)) values.push_back(std::move(*value));
    }
    return join(values, "/");
  };
  // A runner's name is unique only within its repository or organisation; its folder is unique on the host.
  if (!first({"GITHUB_ACTIONS", "GITHUB_RUN_ID"}).empty()) {
    return {CiSystem::github,
            joined({"GITHUB_REPOSITORY", "GITHUB_WORKFLOW", "GITHUB_JOB"}),
            joined({"GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT"}),
            joined({"RUNNER_NAME", "RUNNER_TEMP"}),
            real_path(first({"GITHUB_WORKSPACE", "RUNNER_WORKSPACE"})),
            first({"GITHUB_REPOSITORY"})};
  }
  if (variables("GITLAB_CI")) {
    return {CiSystem::gitlab,
            joined({"CI_PROJECT_PATH", "CI_JOB_NAME"}),
            first({"CI_JOB_ID"}),
            variables("CI_CONCURRENT_ID") ? joined({"CI_RUNNER_ID", "CI_CONCURRENT_ID"}) : "",
            real_path(first({"CI_PROJECT_DIR"})),
            first({"CI_PROJECT_PATH"})};
  }
  if (variables("BUILDKITE")) {
    return {CiSystem::buildkite,
            joined({"BUILDKITE_PIPELINE_SLUG"}) + "/" + first({"BUILDKITE_STEP_KEY", "BUILDKITE_LABEL"}),
            first({"BUILDKITE_JOB_ID"}),
            first({"BUILDKITE_AGENT_ID", "BUILDKITE_AGENT_NAME"}),
            real_path(first({"BUILDKITE_BUILD_CHECKOUT_PATH"})),
            first({"BUILDKITE_PIPELINE_SLUG"})};
  }
  return {};
}

std::optional<JobIdentity> job_of(const ContainerFacts& container) {
  const auto label = [&](const std::string& name) {
    const auto found = container.labels.find("com.gitlab.gitlab-runner." + name);
    return found == container.labels.end() ? std::string{} : found->second;
  };
  if (label("job.id").empty()) return std::nullopt;
  // The labels have no name for the job, so a project's jobs share one history. The URL is HOST/PROJECT/-/jobs/ID.
  const std::string url = label("job.url");
  const std::size_t from = url.find('/', url.find("//") + 2);
  const std::size_t to = url.find("/-/");
  const bool readable = to != std::string::npos && from < to;
  const std::string project = readable ? url.substr(from + 1, to - from - 1) : "gitlab-project-" + label("project.id");
  return JobIdentity{.system = CiSystem::gitlab,
                     .job = project,
                     .run = label("runner.id") + "/" + label("job.id"),
                     .project = project};
}

pid_t job_process(CiSystem system, const std::vector<ProcessFacts>& lineage) {
  if (lineage.size() < 2) return ::getppid();
  const std::string_view name = system == CiSystem::github      ? "Runner.Worker"
                                : system == CiSystem::buildkite ? "buildkite-agent"
                                                                : "";
  auto found = std::find_if(lineage.begin() + 1, lineage.end(), [&](const auto& each) { return each.name == name; });
  if (found == lineage.end()) {
    found = std::find_if(lineage.begin() + 1, lineage.end() - 1,
                         [&](const auto& each) { return !ends_with_the_hook(each, system); });
  }
  return found->id.pid;
}

}  // namespace headroom
