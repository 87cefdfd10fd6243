#include "agent/job_watcher.h"

#include "base/log.h"
#include "core/jobs/leases.h"
#include "core/jobs/new_clients.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

constexpr Duration kClientLookPause = std::chrono::milliseconds{20};

}  // namespace

JobWatcher::JobWatcher(const JobContext& context, DiskWatcher& disks, bool dry_run)
    : context_{context},
      disks_{disks},
      notices_{context, disks, dry_run},
      sampling_{[this](const std::stop_token&) { sample(); }},
      client_finder_{[this](const std::stop_token& stop) { find_clients(stop); }} {}

void JobWatcher::sample_soon() {
  sampling_.wake();
  if (disks_.has_jobs_on_host()) client_finder_.wake();
}

void JobWatcher::expect_commands() { client_finder_.wake(); }

/// Goes on for as long as there are jobs, and at least until a sample can have found a new one.
void JobWatcher::find_clients(const std::stop_token& stop) {
  NewClients new_clients;
  for (const Stopwatch clock; disks_.has_jobs_on_host() || clock.elapsed() < 4 * DiskWatcher::kInterval;) {
    if (!sleep_for(kClientLookPause, stop)) return;
    if (new_clients.any()) sampling_.wake();
  }
}

void JobWatcher::sample() {
  try {
    // A connection that is opened on a full disk shuts out all others, so it is not kept.
    const bool opened_on_full_disk = !ledger_ && is_full(filesystem_of({context_.state_folder}));
    if (ledger_ && !Ledger::exists_in(context_.state_folder)) ledger_.reset();  // It was deleted under the agent.
    if (!ledger_) ledger_.emplace(Ledger::in(context_.state_folder));
    if (!std::exchange(recalled_, true)) notices_.recall(*ledger_);
    disks_.set_leases(sampler_.sample(*ledger_));
    if (opened_on_full_disk) ledger_.reset();
  } catch (const Error& error) {
    ledger_.reset();  // `observe` reports it, and the file may be replaced.
    log::debug("jobs are not sampled: {}", error.what());
  }
  notices_.look_for_recovery();
}

void JobWatcher::observe(Host& host, const Inventory& inventory) {
  try {
    observe_jobs(host, inventory);
    scan_trouble_.clear();
  } catch (const Error& error) {
    if (std::exchange(scan_trouble_, error.what()) != error.what())
      log::warning("jobs are not measured: {}", error.describe());
  }
}

}  // namespace headroom
