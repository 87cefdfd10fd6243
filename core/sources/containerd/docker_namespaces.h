#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "core/sources/containerd/store.h"
#include "core/sources/daemon.h"

namespace headroom {

/// A dockerd's daemon.json. Null if it has none.
Json settings_of(const Daemon& dockerd);

/// The namespace that it was told to use in containerd, before userns-remap adds to the name.
std::string namespace_of(const Daemon& dockerd);

/// Those of the holders' namespaces that belong to a Docker engine, which alone knows what uses its images. `owner` is
/// the user who runs this containerd.
std::set<std::string> docker_namespaces(const std::vector<ContainerdHolder>& holders, uid_t owner);

}  // namespace headroom
