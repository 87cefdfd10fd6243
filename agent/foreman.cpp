#include "agent/foreman.h"

#include "base/log.h"
#include "core/jobs/leases.h"
#include "core/jobs/new_clients.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

constexpr Duration kLookoutPause = std::chrono::milliseconds{20};

}  // namespace

Foreman::Foreman(const Desk& desk, Watch& watch, bool dry_run)
    : desk_{desk},
      watch_{watch},
      notices_{desk, watch, dry_run},
      sampling_{[this](const std::stop_token&) { sample(); }},
      lookout_{[this](const std::stop_token& stop) { look_out(stop); }} {}

void Foreman::sample_soon() {
  sampling_.wake();
  if (watch_.has_jobs()) lookout_.wake();
}

void Foreman::expect_commands() { lookout_.wake(); }

/// Goes on for as long as there are jobs, and at least until a sample can have found a new one.
void Foreman::look_out(const std::stop_token& stop) {
  NewClients new_clients;
  for (const Stopwatch clock; watch_.has_jobs() || clock.elapsed() < 4 * Watch::kInterval;) {
    if (!sleep_for(kLookoutPause, stop)) return;
    if (new_clients.any()) sampling_.wake();
  }
}

void Foreman::sample() {
  try {
    // A connection that is opened on a full disk shuts out all others, so it is not kept.
    const bool opened_on_full_disk = !book_ && is_full(filesystem_of({desk_.state_folder}));
    if (book_ && ::access(desk_.ledger_file().c_str(), F_OK) != 0) book_.reset();  // It was deleted under the agent.
    if (!book_) book_.emplace(desk_.ledger_file());
    if (!std::exchange(recalled_, true)) notices_.recall(*book_);
    watch_.set_leases(sampler_.sample(*book_));
    if (opened_on_full_disk) book_.reset();
  } catch (const Error& error) {
    book_.reset();  // `observe` reports it, and the file may be replaced.
    log::debug("jobs are not sampled: {}", error.what());
  }
  notices_.look_for_recovery();
}

void Foreman::observe(Host& host, const Inventory& inventory) {
  try {
    observe_jobs(host, inventory);
    scan_trouble_.clear();
  } catch (const Error& error) {
    if (std::exchange(scan_trouble_, error.what()) != error.what())
      log::warning("jobs are not measured: {}", error.describe());
  }
}

}  // namespace headroom
