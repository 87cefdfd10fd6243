#pragma once

#include <string>
#include <unordered_map>

#include "model/origin.h"
#include "store/database.h"

namespace headroom {

/// What is remembered of where one source's contents came from. It lasts as long as they do.
struct Origins {
  std::unordered_map<std::string, Origin> by_id;  ///< Of an item, a container or a volume.
  TimePoint builds_read;                          ///< When its builder's history was last taken in.

  bool operator==(const Origins&) const = default;
};

Origins read_origins(Database& database, const std::string& source);
void write_origins(Database& database, const std::string& source, const Origins& before, const Origins& now);

}  // namespace headroom
