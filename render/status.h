#pragma once

#include <string>

#include "core/host/resources.h"
#include "core/usage/inventory.h"

namespace headroom {

std::string status_text(const Inventory& inventory, const Resources& resources);
std::string status_json(const Inventory& inventory, const Resources& resources);

}  // namespace headroom
