#include "core/planner/sizes/assumptions.h"

namespace headroom {

Space of_size(Bytes bytes) { return {bytes, bytes.count / kib(24).count + 1}; }

Estimate assumed(Bytes expected, double factor) {
  return Estimate::around(of_size(expected), factor, Evidence::assumed);
}

Estimate assumed_size(CommandKind kind) {
  return kind == CommandKind::installs ? assumed(mib(500), 4)
         : kind == CommandKind::other  ? assumed(mib(50), 5)
                                       : assumed(kib(64), 8);
}

const char* assumption_about(CommandKind kind) {
  return kind == CommandKind::installs ? "it installs or compiles"
         : kind == CommandKind::other  ? "nothing is known of it"
                                       : "it writes little";
}

Estimate compressed_from(const Estimate& unpacked) {
  return {{unpacked.expected.bytes.scaled(kUsualShare), 1},
          {unpacked.evidence == Evidence::assumed ? unpacked.high.bytes.scaled(0.5) : unpacked.high.bytes, 1},
          {unpacked.firm.bytes.scaled(0.2), 1},
          unpacked.evidence};
}

}  // namespace headroom
