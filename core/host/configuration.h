#pragma once

#include <memory>
#include <span>
#include <vector>

#include "core/config/config.h"
#include "core/sources/source.h"

namespace headroom {

Config parse_config(std::string_view text, std::string_view file_name);

/// Reads `file`, which must exist, or else the default file if there is one.
Config load_config(const std::optional<Path>& file);

/// The kinds that a `[[source]]` table can name, in the order in which discovery looks for them.
std::span<const SourceKind* const> source_kinds();

std::vector<SourceConfig> discover_engines(const DiscoveryScope& scope);

/// The sources that the configuration names and, if it allows, those found on the host now. Each is there once.
std::vector<std::shared_ptr<Source>> find_sources(const Config& config);

}  // namespace headroom
