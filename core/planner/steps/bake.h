#pragma once

#include <string>
#include <vector>

#include "core/planner/steps/build_spec.h"

namespace headroom {

/// What `docker buildx bake` is asked for.
struct BakeRequest {
  std::vector<std::string> files;
  std::vector<std::string> targets;    ///< Targets and groups. Empty: the group `default`, or else all.
  std::vector<std::string> overrides;  ///< The values of `--set`.
};

/// Reads one file of `bake --print` output itself, and has `docker buildx bake --print` resolve anything else.
std::vector<BuildSpec> load_bake(const BakeRequest& request);

}  // namespace headroom
