#include "store/cache/codec/difference.h"

namespace headroom::cache {

bool find_difference(Spelling base, Spelling wanted, std::size_t most, Difference& difference) {
  difference.edits.clear();
  difference.inserted.clear();
  Tokens from = base.tokens;
  Tokens to = wanted.tokens;
  std::int64_t ahead = std::int64_t{base.lead} - wanted.lead;  // How far `from` is in front of `to`, in content.
  while (difference.cost() <= most) {
    const std::size_t same = ahead == 0 ? std::ranges::mismatch(from, to).in1 - from.begin() : 0;
    from = from.subspan(same);
    to = to.subspan(same);
    if (from.empty() && to.empty()) return true;

    // Whichever is behind moves on, until both have the same token at the same place.
    std::uint32_t drop = 0;
    std::uint32_t insert = 0;
    while (drop < from.size() && insert < to.size() && insert <= most && (ahead != 0 || from[drop] != to[insert])) {
      ahead += ahead <= 0 ? std::int64_t{length_of(from[drop++])} : -std::int64_t{length_of(to[insert++])};
    }
    if (drop == from.size() || insert == to.size()) {
      drop = static_cast<std::uint32_t>(from.size());
      insert = static_cast<std::uint32_t>(to.size());
    }
    difference.edits.push_back({static_cast<std::uint32_t>(same), drop, insert});
    difference.inserted.append(to.first(insert));
    from = from.subspan(drop);
    to = to.subspan(insert);
  }
  return false;
}

}  // namespace headroom::cache
