#pragma once

#include <string>
#include <vector>

/// Kills a program at an exact point, through strace: as its main thread enters a call that changes something.
namespace headroom::test {

using Words = std::vector<std::string>;

struct KillPoint {
  std::string call;
  int number = 1;  ///< Among the calls of that name.

  std::string name() const { return call + " " + std::to_string(number); }
  /// The command, so that it dies here.
  Words applied_to(const Words& command) const;
};

/// The command, so that it lists those calls on stderr.
Words traced(const Words& command);

/// From that list, in its order. Of a call that is made for each file, only a few.
std::vector<KillPoint> kill_points(const std::string& trace);

/// All of them if HEADROOM_KILLS is set, and else so many, evenly spread.
std::vector<KillPoint> some_of(const std::vector<KillPoint>& points, std::size_t by_default);

}  // namespace headroom::test
