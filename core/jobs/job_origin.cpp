#include "core/jobs/job_origin.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "base/word_list.h"

namespace headroom {
namespace {

constexpr std::size_t kLargestOrigin = 4096;
/// GitHub gives other events the default branch's ref too, although their jobs often run a pull request's code.
constexpr std::string_view kEventsOfTheRef =
    "push workflow_dispatch repository_dispatch schedule release create merge_group";

std::vector<std::string> or_usual(const std::string& default_branch) {
  if (default_branch.empty()) return {"main", "master"};
  return {default_branch};
}

std::string github_ref(const std::string& event_name, const std::string& ref, const Json& event) {
  // A fork writes the scope of its pull request. Jobs that get the repository's secrets must not build from that.
  const Json request = event["issue"]["pull_request"].is_object() ? event["issue"] : event["pull_request"];
  if (ref.starts_with("refs/pull/") && event["action"].string() != "closed")
    return "pr-" + ref.substr(10, ref.find('/', 10) - 10);
  if (request.is_object()) return fmt::format("event-{} pr-{}", event_name, request["number"].integer());
  if (const Json cause = event["workflow_run"]; cause.is_object()) {
    return fmt::format("event-after {} {} {}", cause["event"].string(), cause["head_repository"]["full_name"].string(),
                       cause["head_branch"].string());
  }
  if (is_among(event_name, kEventsOfTheRef)) {
    if (ref.starts_with("refs/heads/")) return "branch-" + ref.substr(11);
    if (ref.starts_with("refs/tags/")) return "tag-" + ref.substr(10);
  }
  return fmt::format("event-{} {}", event_name, ref);
}

/// Empty if git cannot tell.
std::string target_of(const Path& folder, const char* symbolic_ref, std::string_view prefix) try {
  const std::string target{trim(run_process({{"git", "-C", folder, "symbolic-ref", "--quiet", symbolic_ref}}).out)};
  return target.starts_with(prefix) ? target.substr(prefix.size()) : "";
} catch (const Error&) {
  return {};
}

}  // namespace

std::optional<JobOrigin> origin_of_job(const Environment& variables) {
  const auto value = [&](const char* name) { return variables(name).value_or(""); };
  const CiSystem system = identify_job(variables).system;
  if (system == CiSystem::github) {
    const std::optional<std::string> file = variables("GITHUB_EVENT_PATH");
    const Json event = Json::parse((file ? read_file(*file) : std::nullopt).value_or("{}"), "the file of the event");
    const std::string url = variables("GITHUB_SERVER_URL").value_or("https://github.com");
    return JobOrigin{url.substr(url.rfind('/') + 1), value("GITHUB_REPOSITORY"),
                     github_ref(value("GITHUB_EVENT_NAME"), value("GITHUB_REF"), event),
                     or_usual(event["repository"]["default_branch"].string())};
  }
  if (system == CiSystem::gitlab) {
    const std::string request = variables("CI_MERGE_REQUEST_IID").value_or(value("CI_EXTERNAL_PULL_REQUEST_IID"));
    return JobOrigin{variables("CI_SERVER_HOST").value_or("gitlab.com"), value("CI_PROJECT_PATH"),
                     !request.empty()             ? "pr-" + request
                     : variables("CI_COMMIT_TAG") ? "tag-" + value("CI_COMMIT_TAG")
                                                  : "branch-" + value("CI_COMMIT_REF_NAME"),
                     or_usual(value("CI_DEFAULT_BRANCH"))};
  }
  if (system != CiSystem::buildkite) return std::nullopt;
  const std::string request = variables("BUILDKITE_PULL_REQUEST").value_or("false");
  return JobOrigin{value("BUILDKITE_ORGANIZATION_SLUG") + ".buildkite.com", value("BUILDKITE_PIPELINE_SLUG"),
                   request != "false"           ? "pr-" + request
                   : variables("BUILDKITE_TAG") ? "tag-" + value("BUILDKITE_TAG")
                                                : "branch-" + value("BUILDKITE_BRANCH"),
                   or_usual(value("BUILDKITE_PIPELINE_DEFAULT_BRANCH"))};
}

JobOrigin origin_of_checkout(const std::string& project, const Path& folder) {
  const std::string branch = target_of(folder, "HEAD", "refs/heads/");
  return {.project = project,
          .ref = branch.empty() ? "no-branch" : "branch-" + branch,
          .default_branches = or_usual(target_of(folder, "refs/remotes/origin/HEAD", "refs/remotes/origin/"))};
}

Json to_json(const JobOrigin& origin) {
  return Json::object({{"server", origin.server},
                       {"project", origin.project},
                       {"ref", origin.ref},
                       {"default_branches", origin.default_branches}});
}

JobOrigin job_origin_from(const Json& json) {
  if (json.dump().size() > kLargestOrigin || json["default_branches"].elements().size() > or_usual("").size()) {
    throw Error{ErrorKind::failed,
                fmt::format("the names of the job's project and branches take over {} bytes", kLargestOrigin)};
  }
  return {json["server"].string(), json["project"].string(), json["ref"].string(), json["default_branches"].strings()};
}

}  // namespace headroom
