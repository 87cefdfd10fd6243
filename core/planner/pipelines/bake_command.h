#pragma once

#include <string>
#include <vector>

#include "core/planner/steps/bake.h"

namespace headroom {

/// What follows `docker buildx bake` to build one job's `part` of a target. `linked` are the targets that it has as
/// contexts, with the platforms and caches that they are to have in this job.
std::vector<std::string> bake_arguments(const BakeRequest& bake, const BuildSpec& part,
                                        const std::vector<BuildSpec>& linked);

}  // namespace headroom
