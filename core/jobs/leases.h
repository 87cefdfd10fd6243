#pragma once

#include <vector>

#include "core/config/config.h"
#include "model/lease.h"
#include "os/filesystem.h"

namespace headroom {

/// Ends the leases whose process has gone or whose time is up, however the clock has been set meanwhile.
void end_lapsed(std::vector<Lease>& leases, TimePoint now);
/// Starts a lease's clock and takes the disks' figures. Jobs that run beside it are no longer alone.
void begin_lease(Lease& lease, std::vector<Lease>& all, const Config& config);
void end_lease(Lease& lease, TimePoint now);

/// What running jobs may still write on a filesystem. A command's reservation lies within that of its job. A need that
/// is a guess reserves nothing.
Space reserved_on(const std::vector<Lease>& leases, const Path& mount);
/// The same with the guesses.
Space expected_on(const std::vector<Lease>& leases, const Path& mount);
Bytes reserved_memory(const std::vector<Lease>& leases);

/// Passes over a rise that is too small to be worth a write to the ledger.
void raise_peak(JobDisk& disk, Space reached);

/// The filesystem of a job's disk, with its figures of now.
Filesystem filesystem_of(const JobDisk& disk);

}  // namespace headroom
