#pragma once

#include <algorithm>

#include "base/clock.h"

namespace headroom {

/// Allows a burst, and after it one for each interval. Touches no clock.
class RateLimit {
 public:
  RateLimit(int burst, Duration interval) : interval_{interval}, credit_{interval * (burst - 1)} {}

  /// `now` is on a steady clock that began at zero.
  bool allows(Duration now) {
    if (now + credit_ < paid_until_) return false;
    paid_until_ = std::max(paid_until_, now) + interval_;
    return true;
  }

 private:
  Duration interval_;
  Duration credit_;
  Duration paid_until_{};
};

}  // namespace headroom
