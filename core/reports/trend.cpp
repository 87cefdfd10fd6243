#include "core/reports/trend.h"

#include <algorithm>

namespace headroom {

using namespace std::chrono_literals;

void mark_removal(TimePoint time, Bytes planned, std::vector<PruneMark>& marks) {
  constexpr Duration kLongestGap = 5s;
  if (marks.empty() || time < marks.back().from - kLongestGap || time > marks.back().to + kLongestGap) {
    marks.push_back({time, time});
  }
  PruneMark& mark = marks.back();
  mark = {std::min(mark.from, time), std::max(mark.to, time), mark.items + 1, mark.planned + planned};
}

std::optional<Duration> Trend::time_to_fill(Bytes available) const {
  if (available.real() >= bytes_per_second * to_seconds(365 * 24h)) return std::nullopt;
  return std::chrono::seconds{available.scaled(1 / bytes_per_second).count};
}

std::optional<Trend> find_trend(std::span<const DiskSample> timeline, const std::vector<PruneMark>& prunes) {
  double growth = 0;
  Duration covered{};
  for (std::size_t i = 1; i < timeline.size(); ++i) {
    const DiskSample& before = timeline[i - 1];
    const DiskSample& after = timeline[i];
    const auto between = [&](const PruneMark& mark) { return mark.to >= before.time && mark.from <= after.time; };
    if (before.time < timeline.back().time - 24h || std::ranges::any_of(prunes, between)) continue;
    growth += after.used.real() - before.used.real();
    covered += after.time - before.time;
  }
  if (covered < 1min) return std::nullopt;
  return Trend{growth / to_seconds(covered), covered};
}

}  // namespace headroom
