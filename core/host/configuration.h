#pragma once

#include "core/config/config.h"

namespace headroom {

Config parse_config(std::string_view text, std::string_view file_name);

/// Reads `file`, which must exist, or else the default file if there is one.
Config load_config(const std::optional<Path>& file);

}  // namespace headroom
