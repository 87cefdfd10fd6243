#pragma once

#include <string>

#include "core/planner/pipelines/pipeline.h"

/// Pipelines for CI systems. Each throws a usage error where the system would refuse so many jobs. YAML is written as
/// JSON, which every YAML parser reads, and in which users' text cannot become structure.
namespace headroom {

/// `name=value` lines for `$GITHUB_OUTPUT`, or one JSON object with the same members.
std::string github_outputs(const Plan& plan, const Pipeline& pipeline, bool json);

/// How the tags of GitLab.com's hosted runners begin.
constexpr std::string_view kGitlabHostedTag = "saas-linux-";

/// A child pipeline. Its jobs make the container builder `builder` where a runner lacks it. Those without tags are for
/// hosted runners, unless the project `has_own_runners`.
std::string gitlab_pipeline(const Pipeline& pipeline, const std::string& builder, bool has_own_runners);

/// For `buildkite-agent pipeline upload`, with its interpolation left on.
std::string buildkite_pipeline(const Pipeline& pipeline, const std::string& builder);

}  // namespace headroom
