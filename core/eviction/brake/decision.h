#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace headroom {

/// A writer that is taking a filesystem's last room, or will once its step ends.
struct Contender {
  std::string key;
  Bytes owed;       ///< What its build's export would write.
  Bytes remaining;  ///< An estimate of what it has yet to write, which decides who is nearest to its end.
  bool paused = false;
  bool let_go = false;  ///< It was found that pausing it does not help.
};

/// One filesystem at one moment.
struct Squeeze {
  Space available;
  Space line;      ///< The least that outlasts the fastest writer until it has been paused.
  Bytes foreseen;  ///< What is coming and cannot be paused.
  std::vector<Contender> contenders;
  bool pruned = false;   ///< A prune has done what it could since anything last changed.
  bool hopeful = false;  ///< Something that is not paused may end, and leave room.

  /// What lets all of them go on.
  Space needed() const;
};

struct Braking {
  bool short_of_room = false;
  std::set<std::string> paused;
  std::string first;    ///< It runs while the others wait for its end.
  std::string forgive;  ///< Its export cannot be provided for, so that estimate no longer holds it up.
  std::string let_go;   ///< Nothing can help, so it has its last try.
};

/// Who must stand still. Touches neither disk nor clock.
Braking decide(const Squeeze& squeeze);

/// See `Squeeze::line`. `rate` is the bytes that the filesystem has lately grown by in a second.
Space brake_line(Space size, Space low_watermark, Bytes rate);

}  // namespace headroom
