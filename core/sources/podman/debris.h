#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "core/config/source_config.h"
#include "core/sources/podman/store.h"

namespace headroom {

/// Makes items of what killed pulls, loads and builds have left in a store, of its anonymous volumes that no container
/// has, and of its largest logs. With `walk`, the time for which those that `rules` name have been idle is exact.
void add_podman_debris(const Folder& root, const RemoveIdle& rules, bool walk, PodmanContents& contents);

/// Whether a podman or buildah that began before `time` still runs, other than the service. Whatever was made then may
/// be its work.
bool podman_has_run_since(TimePoint time);

}  // namespace headroom
