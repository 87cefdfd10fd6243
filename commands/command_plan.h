#pragma once

#include <string>
#include <vector>

#include "core/jobs/engine_command.h"
#include "core/planner/sizes/request.h"

namespace headroom {

/// What a command line of an engine's client will build or pull.
struct CommandWork {
  PlanRequest request;
  std::string name;  ///< Under which its runs are recorded. It stays the same from one tag to the next.
};

/// Whether it is a build, a bake, a pull, or a `build`, `pull` or `up` of Compose.
bool can_be_planned(const EngineCommand& command);

/// Asks bake or Compose what their files come to. Throws if the command cannot be planned.
CommandWork work_of(const EngineCommand& command);

}  // namespace headroom
