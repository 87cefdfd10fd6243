#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"
#include "base/json.h"

namespace headroom {

/// One time that the brake held a writer.
struct Pause {
  std::string kind;  ///< "step", "container" or "job"
  std::string name;
  Path mount;
  TimePoint since;
  Duration length{};  ///< So far.
  bool ended = false;
  std::string reason;
  std::string let_go;     ///< Why it had to go on although there was no room, if it had to.
  bool collided = false;  ///< Others were competing for that room.
  std::int64_t job = 0;   ///< Its lease, where that is known.
  std::string cause;      ///< The reason in a word: "bytes", "inodes", or "foreseen" for an export's or a pull's bytes.

  bool operator==(const Pause&) const = default;

  /// A record that is no longer kept up is of a brake that has died, and its writer runs again.
  bool lasts_at(TimePoint now) const { return !ended && now - since - length < std::chrono::seconds{4}; }
};

/// Puts a pause in the place of its earlier record, or else at the end. Only the latest stay.
void keep_pause(const Pause& pause, std::vector<Pause>& pauses);

Json to_json(const std::vector<Pause>& pauses);
std::vector<Pause> pauses_from(const Json& json);

}  // namespace headroom
