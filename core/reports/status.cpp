#include "core/reports/status.h"

#include "core/jobs/leases.h"

namespace headroom {

Status find_status(Host& host, const Path& folder) {
  Status status{host.scan(Purpose::account, {folder})};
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
