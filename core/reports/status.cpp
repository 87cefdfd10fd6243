#include "core/reports/status.h"

#include <algorithm>

#include "core/jobs/leases.h"
#include "core/sources/kubernetes/source.h"

namespace headroom {
namespace {

/// The root of the agent's own container would show one of the node's disks again, with all of it unaccounted.
bool is_in_agents_pod(const Config& config, const Path& folder) {
  return std::ranges::count(config.sources, &kKubernetesKind, &SourceConfig::kind) > 0 &&
         MountTable::own().holding(folder).type == "overlay";
}

}  // namespace

Status find_status(Host& host, const Path& folder) {
  Status status{
      host.scan(Purpose::account, is_in_agents_pod(host.config(), folder) ? std::vector<Path>{} : std::vector{folder})};
  status.spare = find_spare_room(host.config(), status.inventory);
  if (!Ledger::exists_in(host.state_folder())) return status;
  try {
    Ledger ledger = host.ledger();
    status.jobs = ledger.open_leases();
    status.pauses = ledger.pauses();
  } catch (const Error& error) {
    status.inventory.warnings.push_back("jobs are not shown: " + error.describe());
  }
  end_lapsed(status.jobs, wall_time());
  std::erase_if(status.jobs, [](const Lease& job) { return job.ended.has_value(); });
  std::erase_if(status.pauses, [](const Pause& pause) { return wall_time() - pause.since > std::chrono::days{1}; });
  return status;
}

}  // namespace headroom
