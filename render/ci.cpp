#include "render/ci.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "render/table.h"

namespace headroom {
namespace {

using Lines = std::vector<std::string>;
using Build = Pipeline::Build;
using Merge = Pipeline::Merge;

constexpr std::size_t kGithubJobs = 256;
/// A job's outputs may have 1 MB, counted in UTF-16.
constexpr std::size_t kGithubBytes = 500'000;
constexpr std::size_t kGitlabJobs = 500;
constexpr std::size_t kGitlabBytes = 1'000'000;
constexpr std::size_t kBuildkiteJobs = 500;

void check_limit(std::string_view system, std::size_t count, std::size_t limit, std::string_view unit) {
  if (count <= limit) return;
  const std::size_t shards = count / limit + 1;
  throw Error{ErrorKind::usage, fmt::format("the plan has {} {}, and {} takes {} at once", count, unit, system, limit),
              Hint{fmt::format("plan it in parts, with --shard 1/{0} to --shard {0}/{0}", shards)}};
}

std::string replace_all(std::string_view text, std::string_view old, std::string_view by) {
  std::string result;
  for (std::size_t at = text.find(old); at != std::string_view::npos; at = text.find(old)) {
    result.append(text.substr(0, at)).append(by);
    text.remove_prefix(at + old.size());
  }
  return result.append(text);
}

Lines script_of(const Build& build, const std::string& builder = {}) {
  Lines lines;
  if (!builder.empty() && build.spec.pulls.empty()) {
    lines.push_back(shell_line({"docker", "buildx", "inspect", builder}) + " >/dev/null 2>&1 || " +
                    shell_line({"docker", "buildx", "create", "--driver=docker-container", "--name=" + builder}));
  }
  for (const CommandLine& command : build.commands) lines.push_back(shell_line(command));
  return lines;
}

/// The job's own labels, or else those that select a hosted runner of its platform.
Lines labels_of(const PlannedJob& job, const Lines& amd64, const Lines& arm64) {
  return !job.labels.empty() ? job.labels : job.runner_platform.architecture == "arm64" ? arm64 : amd64;
}

/// A merge runs headroom, so it goes to a runner of the planning job's platform if any of the builds does.
PlannedJob job_of(const Merge& merge, const Pipeline& pipeline) {
  const PlannedJob& own = pipeline.builds[merge.builds.front()].job;
  if (own.labels.empty()) return {.runner_platform = Platform::native()};
  const auto native = std::ranges::find(pipeline.builds, Platform::native(),
                                        [](const Build& build) { return build.job.runner_platform; });
  return own.runner_platform == Platform::native() || native == pipeline.builds.end() ? own : native->job;
}

/// One value a line. The actions read such lists as CSV in which only line breaks and leading quotes are special.
std::string action_list(Lines values) {
  for (std::string& value : values) {
    if (value.find_first_of("\r\n\"") != std::string::npos) value = csv_field(value);
  }
  return join(values, "\n");
}

template <typename Values>
Lines strings_of(const Values& values) {
  Lines lines;
  for (const auto& value : values) lines.push_back(value.string());
  return lines;
}

Json github_runner(const PlannedJob& job) { return labels_of(job, {"ubuntu-24.04"}, {"ubuntu-24.04-arm"}); }

Json github_entry(const Build& build) {
  const BuildSpec& spec = build.spec;
  return Json::object({{"id", build.id},
                       {"name", spec.name},
                       {"runner", github_runner(build.job)},
                       {"platforms", to_string(spec.platforms, ",")},
                       {"emulate", to_string(build.job.emulated, ",")},
                       {"context", spec.context},
                       {"file", spec.dockerfile_text || !spec.pulls.empty() ? "" : spec.dockerfile_path().native()},
                       {"target", spec.target},
                       {"build-args", action_list(build_arguments(spec))},
                       {"build-contexts", action_list(build_contexts(spec))},
                       {"tags", action_list(strings_of(spec.tags))},
                       {"outputs", action_list(strings_of(spec.outputs))},
                       {"cache-from", action_list(strings_of(spec.cache_from))},
                       {"cache-to", action_list(strings_of(spec.cache_to))},
                       {"digest-name", build.merge.empty() ? "" : "digest-" + build.id},
                       {"digest-file", build.metadata_file},
                       {"command", join(script_of(build), " && ")}});
}

Lines build_keys(const Merge& merge, const Pipeline& pipeline) {
  Lines keys;
  for (const std::size_t build : merge.builds) keys.push_back("build-" + pipeline.builds[build].id);
  return keys;
}

/// Only its own line breaks are left, and no log takes any of it for a command.
std::string as_yaml(const Json& json) { return replace_all(json.pretty(), "##[", "#\\u0023[") + "\n"; }

}  // namespace

std::string github_outputs(const Plan& plan, const Pipeline& pipeline, bool json) {
  const auto merge_entry = [&](const Merge& merge) {
    return Json::object({{"id", merge.id},
                         {"name", merge.target},
                         {"runner", github_runner(job_of(merge, pipeline))},
                         {"platforms", to_string(merge.platforms, ",")},
                         {"tags", action_list(strings_of(merge.tags))},
                         {"digest-pattern", fmt::format("digest-{}--*", merge.id)},
                         {"command", shell_line(merge.command)}});
  };
  check_limit("GitHub", pipeline.builds.size(), kGithubJobs, "jobs");
  const Json::Members members{{"verdict", to_string(plan.verdict)},
                              {"has-builds", !pipeline.builds.empty()},
                              {"has-merges", !pipeline.merges.empty()},
                              {"matrix", Json::object({{"include", Json::array(pipeline.builds, github_entry)}})},
                              {"merges", Json::object({{"include", Json::array(pipeline.merges, merge_entry)}})}};
  std::string text;
  for (const auto& [name, value] : members)
    text += fmt::format("{}={}\n", name, value.is_string() ? value.string() : value.dump());
  check_limit("GitHub", text.size(), kGithubBytes, "bytes");
  return replace_all(json ? json_output(members) : text, "##[", "#\\u0023[");
}

std::string gitlab_pipeline(const Pipeline& pipeline, const std::string& builder) {
  check_limit("GitLab", pipeline.builds.size() + pipeline.merges.size(), kGitlabJobs, "jobs");
  const auto on_runner = [](const PlannedJob& job, Json::Members members) {
    const Lines tags = labels_of(job, {}, {"saas-linux-small-arm64"});
    if (!tags.empty()) members.emplace_back("tags", tags);
    return Json::object(members);
  };
  // Without a rule, the child of a merge request's pipeline would drop every job.
  Json::Members jobs{{"workflow", Json::object({{"rules", Json::array({Json::object({{"when", "always"}})})}})},
                     {"stages", Lines{"build", "merge"}}};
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
  check_limit("GitLab", text.size(), kGitlabBytes, "bytes");
  return text;
}

std::string buildkite_pipeline(const Pipeline& pipeline, const std::string& builder) {
  check_limit("Buildkite", pipeline.builds.size() + pipeline.merges.size(), kBuildkiteJobs, "jobs");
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
