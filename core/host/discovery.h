#pragma once

#include <vector>

#include "core/config/config.h"
#include "os/users.h"

namespace headroom {

/// The engines at their usual places below `root`: the system's, and the rootless ones of `users`. Looks only at
/// files. Of the system's sockets, all but Docker's are passed over if this user may not connect.
std::vector<SourceConfig> discover_engines(const Path& root, const std::vector<User>& users);

/// Those of this host: every user's for root, and else the caller's, also where its environment points.
std::vector<SourceConfig> discover_engines();

}  // namespace headroom
