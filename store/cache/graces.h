#pragma once

#include "base/clock.h"

namespace headroom {

/// How long collection spares what no tag leads to.
struct Graces {
  /// A blob that was uploaded, mounted or confirmed, and a manifest that was pushed or read, with all that it names.
  Duration use = std::chrono::minutes{30};
  /// A manifest that was pushed by digest, until a tag or an index names it.
  Duration untagged = std::chrono::hours{24};
  /// An upload to which nothing was added.
  Duration upload = std::chrono::hours{1};

  bool operator==(const Graces&) const = default;
};

}  // namespace headroom
