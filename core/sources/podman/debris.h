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

/// The podman and buildah processes of one moment. Podman has no daemon that knows what is being worked on.
class PodmanWork {
 public:
  /// Only those of `user` count, if one is given.
  explicit PodmanWork(std::optional<uid_t> user = {});

  /// Whether what was `made` then may still be the work of one. A command may be at it for as long as it runs. The
  /// service runs for good, so there the thing must have been quiet for an hour.
  bool may_have(TimePoint made, const Layer& files) const;

 private:
  TimePoint oldest_command_ = TimePoint::max();
  TimePoint oldest_service_ = TimePoint::max();
};

}  // namespace headroom
