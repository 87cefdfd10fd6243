#pragma once

#include <vector>

#include "core/inventory/inventory.h"
#include "core/sources/buildkit/past_builds.h"
#include "model/lease.h"
#include "store/state/index.h"

namespace headroom {

/// Fills in the origins of an inventory's items, containers and volumes, and the titles of its cache records. They come
/// from the index, from these jobs and from the builders' histories. What will not change goes into the index.
void find_origins(Inventory& inventory, Index& index, const std::vector<Lease>& leases);

/// Says of one source's cache records and images which of its `builds` made or used them.
void match_builds(const Inventory& inventory, const std::vector<PastBuild>& builds, const std::vector<Lease>& leases,
                  const std::vector<Inventory::ItemFacts*>& items);

/// Only the latest few dozen stay. An empty name is no project.
void add_project(const std::string& project, Origin& origin);

/// Gives each cache record a title that a person knows: "docker/Dockerfile [build] RUN make".
void give_titles(Inventory& inventory);

}  // namespace headroom
