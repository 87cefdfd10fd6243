#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/config/config.h"
#include "core/sources/source.h"

namespace headroom {

/// The kinds that a `[[source]]` table can name, in the order in which discovery looks for them.
std::span<const SourceKind* const> source_kinds();

std::vector<SourceConfig> discover_engines(const DiscoveryScope& scope);

/// The sources that the configuration names and, if it allows, those found on the host now. Each is there once.
std::vector<std::shared_ptr<Source>> find_sources(const Config& config);

}  // namespace headroom
