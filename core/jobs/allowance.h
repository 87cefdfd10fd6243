#pragma once

#include <optional>
#include <vector>

#include "core/config/config.h"
#include "model/lease.h"

namespace headroom {

/// What the jobs of one user may reserve together on a disk. Root and headroom's own user have no limit.
std::optional<Space> allowance_of(uid_t user, const JobDisk& disk, const JobsConfig& config);

/// Whether a waiting job would take its user past the allowance, beside those of `leases` that run.
bool exceeds_allowance(const Lease& waiting, const std::vector<Lease>& leases, const JobsConfig& config);

/// Lowers a waiting job's need to what is left of the allowance.
void trim_to_allowance(Lease& waiting, const std::vector<Lease>& leases, const JobsConfig& config);

}  // namespace headroom
