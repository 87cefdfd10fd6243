#pragma once

#include "store/cache/parts.h"

namespace headroom::cache {

/// Which packs are worth writing again.
enum class Compaction {
  routine,   ///< Those of which a tenth is unused.
  thorough,  ///< All that have an unused piece.
};

/// Removes the pieces that no recipe needs, one pack at a time, and returns warnings. A pack keeps its name and its
/// frames their numbers, so readers and the other pieces' rows need not know. Needs the packs' lock.
std::vector<std::string> compact(Cache::Parts& parts, Compaction compaction, const std::stop_token& stop);

}  // namespace headroom::cache
