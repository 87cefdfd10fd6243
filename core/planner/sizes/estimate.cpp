#include "core/planner/sizes/estimate.h"

#include <algorithm>
#include <array>

namespace headroom {

std::string_view to_string(Evidence evidence) {
  constexpr std::array<std::string_view, 6> kNames{"measured", "probed", "sampled", "history", "estimated", "assumed"};
  return kNames.at(static_cast<std::size_t>(evidence));
}

Space scaled(Space space, double factor) {
  return {space.bytes.scaled(factor), Bytes{space.inodes}.scaled(factor).count};
}

Estimate Estimate::exactly(Space space, Evidence evidence) { return {space, space, space, evidence}; }

Estimate Estimate::around(Space expected, double factor, Evidence evidence, Space slack) {
  const Space high = headroom::scaled(expected, factor) + slack;
  return {expected, high, evidence == Evidence::assumed ? Space{} : high, evidence};
}

Estimate Estimate::scaled(double factor) const {
  return {headroom::scaled(expected, factor), headroom::scaled(high, factor), headroom::scaled(firm, factor), evidence};
}

Estimate& Estimate::operator+=(const Estimate& more) {
  expected += more.expected;
  high += more.high;
  firm += more.firm;
  if (!more.high.empty()) evidence = std::max(evidence, more.evidence);
  return *this;
}

Estimate larger_of(const Estimate& a, const Estimate& b) {
  return {a.expected + (b.expected - a.expected), a.high + (b.high - a.high), a.firm + (b.firm - a.firm),
          std::max(a.evidence, b.evidence)};
}

}  // namespace headroom
