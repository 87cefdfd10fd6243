#pragma once

#include <optional>

#include "base/files.h"
#include "base/toml.h"
#include "store/cache/graces.h"

namespace headroom {

/// The `[cache]` table.
struct CacheConfig {
  std::optional<Path> path;
  Amount limit{.percent = 20};  ///< Of the cache's filesystem.
  Graces graces;

  Path folder(const Path& state_folder) const { return path.value_or(state_folder / "cache"); }
};

CacheConfig read_cache_config(const TomlTable& table);

}  // namespace headroom
