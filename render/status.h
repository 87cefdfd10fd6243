#pragma once

#include "core/reports/status.h"

namespace headroom {

std::string status_text(const Status& status, const Watermarks& watermarks);
std::string status_json(const Status& status);

}  // namespace headroom
