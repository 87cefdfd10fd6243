#pragma once

#include <string>

#include "base/json.h"
#include "core/eviction/room.h"

namespace headroom {

std::string prune_text(const PruneReport& report);
std::string prune_json(const PruneReport& report);
Json removal_json(const RemovalRecord& removal);

/// One line on a filesystem that missed its goal: what it lacks, and what holds the rest.
std::string describe_miss(const PruneReport::Outcome& outcome);

}  // namespace headroom
