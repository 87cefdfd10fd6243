#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/folder.h"
#include "model/engine.h"

namespace headroom {

struct PodmanContainer {
  ContainerFacts facts;
  std::vector<std::string> mounted_images;  ///< As `--mount type=image` named them. Each start looks them up again.
  std::vector<std::string> volumes;         ///< By name.
};

/// The containers in the databases that Podman has in `place`, its graph root or its run root. Only these say what a
/// container mounts before it has run. Nothing if there is no database.
std::optional<std::vector<PodmanContainer>> read_podman_databases(const Folder& place);

/// The names of the local volumes that Podman made for a container that named none.
std::set<std::string> read_anonymous_volumes(const Folder& root);

}  // namespace headroom
