#pragma once

#include <functional>
#include <stop_token>

#include "core/host/host.h"
#include "core/host/prune.h"
#include "core/jobs/messages.h"
#include "store/state/ledger.h"

namespace headroom {

class Brake;

/// What work on jobs needs, in the agent or in a command on its own. Any number of threads and processes may each
/// use one for the same state folder.
struct JobContext {
  const Config& config;
  Path state_folder;
  /// Runs an action once it has the host to itself, unless the stop comes first.
  std::function<void(const std::stop_token&, const std::function<void(Host&)>&)> with_host;
  bool dry_run = false;    ///< Nothing is pruned for a job, and none waits or is refused.
  Brake* brake = nullptr;  ///< The agent's, which outlives this.
};

/// Takes a lease for a job, after making room for it or waiting its turn.
Admission admit(const JobContext& context, const JobStart& start, const Caller& caller, const std::stop_token& stop);

/// Ends the caller's lease and measures the job. Nothing if the caller has no such lease.
std::optional<Lease> complete(const JobContext& context, const JobEnd& end, const Caller& caller,
                              const std::stop_token& stop);

/// Does for one lease what the agent does for all, until the lease ends or a stop is requested: it samples the job,
/// brakes, and prunes when the disk runs low. `ready` is called once the job can safely begin to write.
void attend(const JobContext& context, std::int64_t lease, const std::stop_token& stop,
            const std::function<void()>& ready = {});

/// Brings the leases up to date with a scan: what each job has written, which jobs have come and gone in containers,
/// and the records of those that have ended.
void observe_jobs(Host& host, const Inventory& inventory);

/// The folders of the engines as of the last scan that `observe_jobs` saw.
std::optional<std::vector<Path>> known_engine_roots(Ledger& ledger);

}  // namespace headroom
