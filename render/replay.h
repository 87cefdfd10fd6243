#pragma once

#include <string>
#include <vector>

#include "core/eviction/replay/replay.h"

namespace headroom {

/// `replay`, for a trace that has jobs.
std::string replay_text(const Trace& trace, const std::vector<Comparison>& comparisons);
std::string replay_json(const Trace& trace, const std::vector<Comparison>& comparisons);

}  // namespace headroom
