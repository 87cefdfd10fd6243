#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/eviction/obstacles.h"
#include "core/eviction/plan.h"
#include "core/host/host.h"

namespace headroom {

/// How much should be available on one filesystem.
struct Room {
  Space wanted;
  std::optional<Space> fallback;  ///< Where `wanted` is out of reach, stop here. Without it, all that may go goes.
  Space urgent;                   ///< With less than this, `min_age` yields.
  Space vital;                    ///< With less than this, a paused job would die.
};

/// Asks for the more of the two in each figure.
Room larger_of(const Room& a, const Room& b);

struct PruneRequest {
  /// Asked of each filesystem that holds a source.
  std::function<Room(const Inventory::FilesystemFacts&)> room;
  bool dry_run = false;
  std::string only_cache_of;  ///< If set, nothing goes but the cache records of the source with this name.
};

struct PruneReport {
  struct Outcome {
    Path mount;
    Space wanted;
    Space available;  ///< Afterwards; for a dry run, as planned.
    Space missing;
    std::vector<Obstacle> obstacles;  ///< Where something is missing.
  };

  bool dry_run = false;
  Space planned;
  Space freed;  ///< As the filesystems show it, so other writers count too.
  std::vector<RemovalRecord> removed;
  std::vector<RemovalRecord> left;
  std::vector<Outcome> filesystems;
  std::vector<std::string> warnings;

  bool reached_goal() const;
};

/// What must be freed for `wanted` to be available.
Space shortfall(const Filesystem& filesystem, Space wanted);

/// Scans, plans and removes, then plans again if the filesystems fall short of what the plan promised. Ballast that
/// it had to release is put back.
PruneReport prune(Host& host, const PruneRequest& request, const std::stop_token& stop = {});

}  // namespace headroom
