#pragma once

#include <vector>

#include "core/jobs/budget.h"
#include "oci/registry.h"

namespace headroom {

/// One for each platform of an image in its registry. Throws if the registry does not have it.
std::vector<ImageSize> sizes_in_registry(const Reference& image, RegistryClient& client);

/// As the caller's own `docker` or `podman` has it. Throws if neither does.
ImageSize size_in_engine(const std::string& image);

}  // namespace headroom
