#pragma once

#include <string>
#include <vector>

#include "core/reports/other.h"

namespace headroom {

std::string other_text(const std::vector<OtherUsage>& filesystems);
std::string other_json(const std::vector<OtherUsage>& filesystems, const std::vector<std::string>& warnings);

}  // namespace headroom
