#include "core/sources/idle.h"

#include <fmt/core.h>

#include <algorithm>

namespace headroom {
namespace {

/// Each level keeps a descriptor open.
constexpr int kDeepest = 200;

TimePoint newest_in(const Folder& parent, std::string_view relative, TimePoint now, int depth) {
  const std::optional<struct stat> status = parent.stat(relative);
  if (!status) return {};
  // Archives bring times far in the future, which say nothing; the change time is when they were unpacked.
  const auto plausible = [&](const timespec& time) {
    return time.tv_sec >
                   std::chrono::system_clock::to_time_t(std::chrono::time_point_cast<std::chrono::seconds>(now)) + 3600
               ? changed_at(*status)
               : TimePoint{std::chrono::seconds{std::max<time_t>(time.tv_sec, 0)} + Duration{time.tv_nsec}};
  };
  TimePoint newest = plausible(status->st_mtim);
  // Not a folder's access time, which this walk itself renews.
  if (S_ISREG(status->st_mode)) newest = std::max(newest, plausible(status->st_atim));
  const std::optional<Folder> folder =
      S_ISDIR(status->st_mode) && depth < kDeepest ? parent.child(relative) : std::nullopt;
  if (!folder) return newest;
  for (const std::string& name : folder->names()) newest = std::max(newest, newest_in(*folder, name, now, depth + 1));
  return newest;
}

}  // namespace

TimePoint last_touched(const Folder& parent, std::string_view relative) {
  const TimePoint newest = newest_in(parent, relative, wall_time(), 0);
  return std::min(newest, wall_time());
}

std::optional<std::string> hold_until_idle(TimePoint last_used, Duration idle, std::string_view key) {
  const Duration so_far = std::max(wall_time() - last_used, Duration{});
  if (so_far >= idle) return std::nullopt;
  return fmt::format("idle for {}, and {} is {}", to_string(so_far), key, to_string(idle));
}

}  // namespace headroom
