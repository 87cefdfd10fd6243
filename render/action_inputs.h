#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "core/planner/steps/build_spec.h"

namespace headroom {

/// The inputs that make docker/build-push-action run this build, under the action's own names.
Json::Members action_inputs(const BuildSpec& spec);

/// False for a pull, and where the action would change a value: it trims them, and ends an output at a line break.
bool fits_action_inputs(const BuildSpec& spec);

/// One value a line, for an input that is read as CSV in which only line breaks and quotes are special.
std::string action_list(std::vector<std::string> values);

}  // namespace headroom
