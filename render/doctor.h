#pragma once

#include "core/reports/doctor/doctor.h"

namespace headroom {

std::string doctor_text(const std::vector<Finding>& findings);
std::string doctor_json(const std::vector<Finding>& findings);

/// Reads that JSON.
Findings findings_from(std::string_view json);

}  // namespace headroom
