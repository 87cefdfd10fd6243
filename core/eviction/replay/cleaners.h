#pragma once

#include <functional>

#include "core/eviction/policy.h"
#include "core/eviction/replay/disk.h"

namespace headroom {

/// The settings that every cleaner works to.
struct CleaningRules {
  Bytes low;
  Bytes high;
  Duration min_age{};
};

/// One way to keep a simulated disk from filling.
struct Cleaner {
  using Step = std::function<void(SimulatedDisk&, const CleaningRules&)>;

  std::string name;
  Step make_room;  ///< While a job overdraws the disk.
  Step tidy;       ///< After each job.
};

using PolicyMaker = std::function<Policy(const SimulatedDisk&, const SimulatedDisk::Scan&, const Usage&)>;

/// The agent, with the holds and the plans of a real prune.
Cleaner headroom_cleaner();
Cleaner planning_cleaner(std::string name, const PolicyMaker& make_policy);

/// A watcher that removes the least recently used images, also during a job, and BuildKit's default collection after
/// each build.
Cleaner lru_cleaner();

/// `docker system prune --all` between jobs, whenever less than the low watermark is available.
Cleaner prune_all_cleaner();

/// Removes the least recently used of the items that are `eligible`, children first, until so much is available.
void remove_oldest(SimulatedDisk& disk, Bytes available, const std::function<bool(std::size_t)>& eligible = {});

}  // namespace headroom
