#pragma once

#include <optional>
#include <vector>

#include "core/config/config.h"
#include "core/eviction/replay/trace.h"

namespace headroom {

/// What headroom has done for some jobs.
struct Benefit {
  /// An estimate: the recorded jobs, replayed on a disk of this host's size.
  struct Replayed {
    std::size_t jobs = 0;
    double seconds_lost = 0;  ///< To pulling and building again what was removed.
    double seconds_lost_by_lru = 0;

    double seconds_saved() const { return seconds_lost_by_lru - seconds_lost; }
  };

  std::size_t jobs = 0;
  std::size_t waited = 0;
  Duration time_waited{};
  std::size_t paused = 0;
  Duration time_paused{};
  std::size_t had_room_made = 0;
  Bytes room_made;
  std::optional<Replayed> replayed;
};

/// A job and the commands that it ran count as one.
Benefit count_benefit(const std::vector<Lease>& jobs);

/// Of the trace's latest jobs from `since` on. Nothing if there are none.
std::optional<Benefit::Replayed> replay_against_lru(Trace trace, const Config& config, TimePoint since = {});

/// Both, for all that a state folder remembers. It needs no lock. `room` is what the host has for its items.
Benefit find_benefit(const Path& state_folder, const Config& config, Bytes room);

}  // namespace headroom
