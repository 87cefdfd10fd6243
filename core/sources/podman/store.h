#pragma once

#include <set>
#include <string>

#include "base/folder.h"
#include "model/listing.h"

namespace headroom {

struct PodmanContents {
  Listing listing;
  std::set<std::string> manifest_lists;  ///< The ids of the items that are such.
};

/// Lists the images, layers and containers of a containers/storage root with the overlay driver, which Podman and
/// Buildah share. Its owner may have written anything into it, so no name in it leads out of `root`.
PodmanContents read_podman_store(const Folder& root);

}  // namespace headroom
