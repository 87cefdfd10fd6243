#pragma once

#include <vector>

#include "core/sources/containerd/store.h"
#include "model/engine.h"

namespace headroom {

/// The containers among the holders, running or not. Their images' ids are left empty.
std::vector<ContainerFacts> containers_among(const std::vector<ContainerdHolder>& holders);

}  // namespace headroom
