#pragma once

#include <string>

#include "core/dedupe/dedupe.h"

namespace headroom {

std::string dedupe_text(const DedupeReport& report);
std::string dedupe_json(const DedupeReport& report);

}  // namespace headroom
