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
  /// A container or a layer that may be debris.
  struct Stray {
    std::string id;
    std::string name;
    TimePoint made;
    std::vector<std::size_t> layers;  ///< Its own files first.
  };

  Listing listing;
  std::vector<ContainerFacts> containers;  ///< Podman's own, running or not.
  std::set<std::string> manifest_lists;    ///< The ids of the items that are such.
  std::optional<std::string> problem;      ///< Why some of it could not be read, with the remedy.
  std::vector<Stray> build_containers;
  std::vector<Stray> stray_layers;  ///< In no image, and beneath no container.
  std::set<std::string> layer_ids;
  std::set<std::string> volumes_in_use;
};

/// Lists the images, layers and containers of a containers/storage root with the overlay driver, which Podman and
/// Buildah share. Its owner may have written anything into it, so no name in it leads out of `folders`.
PodmanContents read_podman_store(const PodmanFolders& folders);

}  // namespace headroom
