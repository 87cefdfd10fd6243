#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/sources/podman/records.h"
#include "model/engine.h"
#include "model/listing.h"

namespace headroom {

struct PodmanContents {
  Listing listing;
  std::vector<ContainerFacts> containers;  ///< Podman's own, running or not.
  std::set<std::string> manifest_lists;    ///< The ids of the items that are such.
  std::optional<std::string> problem;      ///< Why some of it could not be read, with the remedy.
};

/// Lists the images, layers and containers of a containers/storage root with the overlay driver, which Podman and
/// Buildah share. Its owner may have written anything into it, so no name in it leads out of `folders`.
PodmanContents read_podman_store(const PodmanFolders& folders);

}  // namespace headroom
