#pragma once

#include "base/folder.h"
#include "model/listing.h"

namespace headroom {

/// Lists the images, layers and containers of a containers/storage root with the overlay driver, which Podman and
/// Buildah share. Its owner may have written anything into it, so no name in it leads out of `root`.
Listing read_podman_store(const Folder& root);

}  // namespace headroom
