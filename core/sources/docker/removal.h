#pragma once

#include <vector>

#include "core/sources/docker/api.h"

namespace headroom {

/// Removes an image name by name and never by force, unless it was used or renamed after `surveyed`. If the engine
/// refuses halfway, the image gets its tags back.
Removal remove_image(DockerApi& api, const Path& root, const Item& image, TimePoint surveyed);

/// Prunes just these records of the daemon's builder, but none that was used after `surveyed`. Even with no
/// records, the call ends the short leases that finished builds have left.
std::vector<Removal> remove_records(DockerApi& api, const std::vector<const Item*>& records, TimePoint surveyed);

}  // namespace headroom
