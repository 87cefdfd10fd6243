#pragma once

#include <vector>

#include "base/json.h"
#include "core/sources/containerd/store.h"
#include "model/engine.h"

namespace headroom {

/// containerd stores a spec or an extension as JSON in a protobuf Any. `name` is for errors.
Json json_in(const std::string& stored, const std::string& name);

/// The containers among the holders, running or not. Their images' ids are left empty.
std::vector<ContainerFacts> containers_among(const std::vector<ContainerdHolder>& holders);

}  // namespace headroom
