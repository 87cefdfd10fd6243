#pragma once

#include <map>
#include <vector>

#include "core/inventory/inventory.h"
#include "model/lease.h"

namespace headroom {

/// What one job has on the disks now that was not there when it began.
struct JobFootprint {
  std::map<Path, Space> by_mount;
  std::map<Path, Space> divided_cache;  ///< The part of that which is its share of cache that others may have made.
  std::vector<Part> parts;              ///< Largest first, as are the layers.
  std::vector<Part> layers;
};

/// By lease id, from the jobs' own images, cache records and containers, so that jobs which overlap do not get each
/// other's. What several may have made is divided among them.
std::map<std::int64_t, JobFootprint> find_footprints(const Inventory& inventory, const std::vector<Lease>& leases);

/// Adds the files in a job's workspace that it wrote.
void add_workspace(const Lease& lease, JobFootprint& footprint);

}  // namespace headroom
