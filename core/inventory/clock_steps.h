#pragma once

#include <string>
#include <vector>

#include "base/clock.h"
#include "store/state/index.h"

namespace headroom {

/// Notices that the wall clock was set since the last scan, and keeps that from changing the ages of items. The time
/// since boot is never set, so a step shows as a change in when the boot seems to have been.
class ClockSteps {
 public:
  ClockSteps(Index& index, const std::string& boot_id, TimePoint boot, TimePoint now);

  /// Moves a source's uses along with the clock. Call it before `record_uses`.
  void move_uses(const std::string& source, std::vector<Item>& items);
  /// Once the uses of all sources have been moved.
  void remember();

 private:
  Index& index_;
  TimePoint now_;
  UseRecord boot_;
  UseRecord remembered_boot_;
  Duration step_{};
};

}  // namespace headroom
