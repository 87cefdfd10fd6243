#pragma once

#include <string>

#include "core/config/config.h"
#include "core/inventory/inventory.h"
#include "model/lease.h"
#include "os/resources.h"

namespace headroom {

std::string status_text(const Inventory& inventory, const Resources& resources, const std::vector<Lease>& jobs,
                        const std::vector<Pause>& pauses, const Watermarks& watermarks);
std::string status_json(const Inventory& inventory, const Resources& resources, const std::vector<Lease>& jobs,
                        const std::vector<Pause>& pauses);

}  // namespace headroom
