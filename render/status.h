#pragma once

#include <string>

#include "core/config.h"
#include "core/host/resources.h"
#include "core/usage/inventory.h"
#include "store/lease.h"

namespace headroom {

std::string status_text(const Inventory& inventory, const Resources& resources, const std::vector<Lease>& jobs,
                        const std::vector<Pause>& pauses, const Watermarks& watermarks);
std::string status_json(const Inventory& inventory, const Resources& resources, const std::vector<Lease>& jobs,
                        const std::vector<Pause>& pauses);

}  // namespace headroom
