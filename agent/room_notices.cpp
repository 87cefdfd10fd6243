#include "agent/room_notices.h"

#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr const char* kNoRoomNote = "no room";

/// Room is back only a little above the low watermark, so that a runner does not flap around it.
constexpr double kMarginToRecover = 1.1;

constexpr Duration kRetryPause = std::chrono::seconds{30};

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

RoomNotices::RoomNotices(const JobContext& context, DiskWatcher& disks, bool dry_run)
    : context_{context}, disks_{disks}, dry_run_{dry_run}, notifier_{[this](const std::stop_token& stop) {
        tell_operator(stop);
      }} {}

void RoomNotices::recall(Ledger& ledger) {
  if (ledger.note(kNoRoomNote) == "yes") no_room_ = told_no_room_ = true;
}

void RoomNotices::look_for_recovery() {
  if (!no_room_ || disks_.filesystems().empty() || is_below_low_watermark(kMarginToRecover)) return;
  no_room_ = false;
  notifier_.wake();
}

bool RoomNotices::is_below_low_watermark(double margin) {
  return std::ranges::any_of(disks_.filesystems(), [&](Filesystem filesystem) {
    filesystem.refresh();
    const Space low = context_.config.watermarks.low_of(filesystem.size);
    return !shortfall(filesystem, {low.bytes.scaled(margin), Bytes{low.inodes}.scaled(margin).count}).empty();
  });
}

void RoomNotices::after_prune() {
  if (!dry_run_ && is_below_low_watermark(1) && !no_room_.exchange(true)) notifier_.wake();
}

void RoomNotices::tell_operator(const std::stop_token& stop) {
  for (bool no_room = no_room_; no_room != told_no_room_; no_room = no_room_) {
    log::write(no_room ? log::Level::warning : log::Level::info,
               no_room ? "the host can no longer make room" : "the host has room again");
    if (!dry_run_ && !succeeds(no_room ? context_.config.jobs.on_no_room : context_.config.jobs.on_room)) {
      if (!sleep_for(kRetryPause, stop)) return;
      continue;
    }
    told_no_room_ = no_room;
    try {
      Ledger::in(context_.state_folder).set_note(kNoRoomNote, no_room ? "yes" : "no");
    } catch (const Error& error) {
      log::debug("{}", error.what());
    }
  }
}

}  // namespace headroom
