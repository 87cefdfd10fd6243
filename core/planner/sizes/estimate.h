#pragma once

#include <string_view>

#include "base/bytes.h"

namespace headroom {

/// Where a figure comes from, strongest first.
enum class Evidence { measured, probed, sampled, history, estimated, assumed };

std::string_view to_string(Evidence evidence);

/// Space that a build will take.
struct Estimate {
  Space expected;
  Space high;
  Space firm;                              ///< What is left of `high` if every guess in it turns out at its least.
  Evidence evidence = Evidence::measured;  ///< Of its weakest part.

  static Estimate exactly(Space space, Evidence evidence = Evidence::measured);
  /// `high` is so many times `expected`, plus `slack`. Nothing of an assumption is firm.
  static Estimate around(Space expected, double factor, Evidence evidence, Space slack = {});

  Estimate scaled(double factor) const;
  Estimate& operator+=(const Estimate& more);
  friend Estimate operator+(Estimate a, const Estimate& b) { return a += b; }
};

/// Figure by figure.
Estimate larger_of(const Estimate& a, const Estimate& b);

Space scaled(Space space, double factor);

}  // namespace headroom
