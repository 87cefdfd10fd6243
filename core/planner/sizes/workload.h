#pragma once

#include <map>
#include <vector>

#include "core/planner/sizes/demand.h"
#include "core/planner/sizes/history.h"

namespace headroom {

/// One target for one platform.
struct PlatformBuild {
  std::size_t target = 0;
  Platform platform;
  std::map<Platform, Demand> on;  ///< By the builder's platform, on which a Dockerfile can depend.
};

/// Fills in the demands of `builds`, whose `on` has the builders to consider. Registries are asked in parallel, and
/// `engine` is the one that this host would use.
void size_builds(std::vector<PlatformBuild>& builds, const std::vector<Target>& targets, const EngineState& engine,
                 ImageLookups& lookups, PackageLookups& packages, BuildHistory& history);

}  // namespace headroom
