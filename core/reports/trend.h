#pragma once

#include <optional>
#include <span>
#include <vector>

#include "store/state/timeline.h"

namespace headroom {

/// Removals that followed each other closely.
struct PruneMark {
  TimePoint from;
  TimePoint to;
  std::uint64_t items = 0;
  Bytes planned;
};

/// Adds a removal to the last mark, or starts a new one. Removals come in order, in either direction.
void mark_removal(TimePoint time, Bytes planned, std::vector<PruneMark>& marks);

/// How fast a disk has filled over the last day, apart from the times around prunes.
struct Trend {
  double bytes_per_second = 0;
  Duration measured_over{};

  /// Nothing if the disk is not filling, or would take over a year.
  std::optional<Duration> time_to_fill(Bytes available) const;
};

/// Nothing with less than a minute to go by.
std::optional<Trend> find_trend(std::span<const DiskSample> timeline, const std::vector<PruneMark>& prunes);

}  // namespace headroom
