#pragma once

#include <string>

#include "core/planner/pipelines/cache_flags.h"
#include "core/planner/pipelines/merge.h"
#include "core/planner/placement/plan.h"

namespace headroom {

/// `cache` is how the builds could use the agent's registry.
std::string plan_text(const Plan& plan, const std::optional<CacheAdvice>& cache = {});
std::string plan_json(const Plan& plan, const std::optional<CacheAdvice>& cache = {});
std::string plan_markdown(const Plan& plan);

/// A pool's `[[runner]]` table.
std::string runner_toml(const Runner& runner);

std::string merge_text(const MergeRequest& request, const Merged& merged);
std::string merge_json(const MergeRequest& request, const Merged& merged);

}  // namespace headroom
