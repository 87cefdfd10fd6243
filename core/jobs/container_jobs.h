#pragma once

#include "core/config/config.h"
#include "core/inventory/inventory.h"
#include "store/state/ledger.h"

namespace headroom {

/// Jobs of GitLab's Docker executor have no hook on the host, so their containers stand in for one: this begins and
/// ends their leases.
void follow_container_jobs(Ledger& ledger, const Config& config, const Inventory& inventory,
                           const std::vector<Path>& engine_roots);

}  // namespace headroom
