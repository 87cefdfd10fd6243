#pragma once

#include <optional>
#include <string>

#include "base/json.h"
#include "core/expand/expand.h"
#include "core/expand/spare.h"

namespace headroom {

std::string expand_text(const ExpandReport& report);
std::string expand_json(const ExpandReport& report);

Json spare_room_json(const std::optional<SpareRoom>& spare);

}  // namespace headroom
