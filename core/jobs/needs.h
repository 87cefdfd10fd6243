#pragma once

#include <string>
#include <vector>

#include "core/config/config.h"
#include "core/inventory/inventory.h"
#include "store/state/ledger.h"

/// What a job is expected to need.
namespace headroom {

/// What the next run should have, going by this one alone.
Space with_margin(const JobDisk& disk);

/// The last runs of a job by this user, newest first. Anyone may give a job any name, so those of others do not count.
std::vector<Lease> earlier_runs(Ledger& ledger, const std::string& job, uid_t user);

/// A job's disks, with what its earlier runs say to expect on each, or else `jobs.need`.
std::vector<JobDisk> expected_disks(const std::vector<Lease>& runs, const Config& config,
                                    const std::vector<Path>& places);

/// Remembers how much of each engine's filesystem jobs could have, once the holds that end have ended.
void note_usable_room(Ledger& ledger, const Inventory& inventory, const Holds& holds);

/// Gives a job that has no history a need from the host's other jobs, and from its disks while there are few.
void guess_need(Ledger& ledger, Lease& lease);

}  // namespace headroom
