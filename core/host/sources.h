#pragma once

#include <memory>
#include <vector>

#include "core/config/config.h"
#include "core/sources/source.h"

namespace headroom {

/// The sources that the configuration names and, if it allows, those found on the host now. Each is there once.
std::vector<std::shared_ptr<Source>> find_sources(const Config& config);

}  // namespace headroom
