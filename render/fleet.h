#pragma once

#include "core/planner/placement/fleet.h"

namespace headroom {

std::string fleet_text(const std::vector<FleetHost>& fleet);
std::string fleet_json(const std::vector<FleetHost>& fleet);

}  // namespace headroom
