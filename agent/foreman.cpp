#include "agent/foreman.h"

#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "core/jobs/leases.h"
#include "core/jobs/lookout.h"
#include "core/prune/ballast.h"

namespace headroom {
namespace {

/// So that an agent which restarts while the runner is offline still brings it back.
constexpr const char* kNoRoomNote = "no room";

/// Room is back only a little above the low watermark, so that a runner does not flap around it.
constexpr double kMarginToRecover = 1.1;

constexpr Duration kRetryPause = std::chrono::seconds{30};
constexpr Duration kLookoutPause = std::chrono::milliseconds{20};

bool succeeds(const std::vector<std::string>& command) {
  if (command.empty()) return true;
  try {
    const ProcessResult result = run_process({.arguments = command});
    if (result.exit_code == 0) return true;
    log::error("{} ended with {}: {}", command.front(), result.exit_code, trim(result.err).substr(0, 500));
  } catch (const Error& error) {
    log::write(log::Level::error, error.describe());
  }
  return false;
}

}  // namespace

Foreman::Foreman(const Desk& desk, Watch& watch, bool dry_run)
    : desk_{desk},
      watch_{watch},
      dry_run_{dry_run},
      teller_{[this](const std::stop_token& stop) { tell_operator(stop); }},
      sampling_{[this](const std::stop_token&) { sample(); }},
      lookout_{[this](const std::stop_token& stop) { look_out(stop); }} {}

void Foreman::sample_soon() {
  sampling_.wake();
  if (watch_.has_jobs()) lookout_.wake();
}

void Foreman::expect_commands() { lookout_.wake(); }

/// Goes on for as long as there are jobs, and at least until a sample can have found a new one.
void Foreman::look_out(const std::stop_token& stop) {
  Lookout lookout;
  for (const Stopwatch clock; watch_.has_jobs() || clock.elapsed() < 4 * Watch::kInterval;) {
    if (!sleep_for(kLookoutPause, stop)) return;
    if (lookout.sees_new_client()) sampling_.wake();
  }
}

void Foreman::sample() {
  try {
    // A connection that is opened on a full disk shuts out all others, so it is not kept.
    const bool opened_on_full_disk = !book_ && is_full(filesystem_of({desk_.state_folder}));
    if (book_ && ::access(desk_.ledger_file().c_str(), F_OK) != 0) book_.reset();  // It was deleted under the agent.
    if (!book_) book_.emplace(desk_.ledger_file());
    if (!std::exchange(recalled_, true) && book_->note(kNoRoomNote) == "yes") no_room_ = told_no_room_ = true;
    watch_.set_leases(sampler_.sample(*book_));
    if (opened_on_full_disk) book_.reset();
  } catch (const Error& error) {
    book_.reset();  // `observe` reports it, and the file may be replaced.
    log::debug("jobs are not sampled: {}", error.what());
  }
  if (no_room_ && !watch_.filesystems().empty() && !is_below_low_watermark(kMarginToRecover)) {
    no_room_ = false;
    teller_.wake();
  }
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

bool Foreman::is_below_low_watermark(double margin) {
  return std::ranges::any_of(watch_.filesystems(), [&](Filesystem filesystem) {
    filesystem.refresh();
    const Space low = desk_.config.watermarks.low_of(filesystem.size);
    return !shortfall(filesystem, {low.bytes.scaled(margin), Bytes{low.inodes}.scaled(margin).count}).empty();
  });
}

void Foreman::after_prune() {
  if (!dry_run_ && is_below_low_watermark(1) && !no_room_.exchange(true)) teller_.wake();
}

void Foreman::tell_operator(const std::stop_token& stop) {
  for (bool no_room = no_room_; no_room != told_no_room_; no_room = no_room_) {
    log::write(no_room ? log::Level::warning : log::Level::info,
               no_room ? "the host can no longer make room" : "the host has room again");
    if (!dry_run_ && !succeeds(no_room ? desk_.config.jobs.on_no_room : desk_.config.jobs.on_room)) {
      if (!sleep_for(kRetryPause, stop)) return;
      continue;
    }
    told_no_room_ = no_room;
    try {
      JobBook{desk_.ledger_file()}.set_note(kNoRoomNote, no_room ? "yes" : "no");
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }
}

}  // namespace headroom
