#pragma once

#include <string>
#include <vector>

#include "core/planner/pipelines/pipeline.h"

/// What the formats of the CI systems have in common.
namespace headroom {

/// Throws a usage error that says how to shard the plan, if `count` is past the limit.
void check_ci_limit(std::string_view system, std::size_t count, std::size_t limit, std::string_view unit);

/// A job's lines of shell. With a `builder`, they first make it where it is missing.
std::vector<std::string> script_of(const Pipeline::Build& build, const std::string& builder = {});

/// The job's own labels, or else those that select a hosted runner of its platform.
std::vector<std::string> labels_of(const PlannedJob& job, const std::vector<std::string>& amd64,
                                   const std::vector<std::string>& arm64);

/// A merge runs headroom, so it goes to a runner of the planning job's platform if any of the builds does.
PlannedJob job_of(const Pipeline::Merge& merge, const Pipeline& pipeline);

std::string replace_all(std::string_view text, std::string_view old, std::string_view by);

/// The same JSON, of which no log takes any part for a command.
std::string without_log_commands(std::string_view json);

}  // namespace headroom
