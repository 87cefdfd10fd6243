#include "core/sources/idle.h"

#include <fmt/core.h>

#include <algorithm>

namespace headroom {
namespace {

using namespace std::chrono_literals;

TimePoint believable(const timespec& time, const struct stat& status) {
  const TimePoint now = wall_time();
  if (time.tv_sec > (now + 1h).time_since_epoch() / 1s) return changed_at(status);
  const TimePoint stated{std::chrono::seconds{std::max<time_t>(time.tv_sec, 0)} + Duration{time.tv_nsec}};
  return stated <= now ? stated : std::max(now, changed_at(status));
}

}  // namespace

TimePoint written_at(const struct stat& status) { return believable(status.st_mtim, status); }

TimePoint last_touched(const Folder& parent, std::string_view relative) {
  TimePoint newest;
  const auto note = [&](const struct stat& status) {
    newest = std::max(newest, written_at(status));
    // Not a folder's access time, which this walk itself renews.
    if (S_ISREG(status.st_mode)) newest = std::max(newest, believable(status.st_atim, status));
  };
  const auto visit = [&](const Folder::Entry& entry) {
    note(entry.status);
    entry.enter();
  };
  if (const std::optional<struct stat> status = parent.stat(relative)) note(*status);
  if (const std::optional<Folder> folder = parent.child(relative)) folder->walk({visit});
  return newest;
}

std::optional<Hold> hold_until_idle(TimePoint last_used, Duration idle, std::string_view key) {
  const Duration so_far = std::max(wall_time() - last_used, Duration{});
  if (so_far >= idle) return std::nullopt;
  return in_use(fmt::format("idle for {}, and {} is {}", to_string(so_far), key, to_string(idle)));
}

}  // namespace headroom
