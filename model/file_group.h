#pragma once

#include <string>
#include <vector>

#include "base/bytes.h"

namespace headroom {

/// An image's or a build's layer that headroom's cache can give back.
struct CachedCopy {
  std::string digest;
  std::string chain;      ///< Its chain ID in a mirrored image, where that is known.
  Bytes size;             ///< As it is served.
  bool mirrored = false;  ///< A pull gets it.
  bool exported = false;  ///< A build gets it, as part of a build cache.
  bool built = false;     ///< Without this copy it has to be rebuilt, rather than downloaded.
};

/// Files that have the same holders, and so count as one layer. A scan then takes no longer for a thousand than for
/// one.
struct FileGroup {
  std::vector<std::string> paths;  ///< Beneath the layer's root. The first is the layer's own.
  std::vector<CachedCopy> copies;  ///< What is lost with them.
};

}  // namespace headroom
