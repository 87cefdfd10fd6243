#include "core/prune/policy.h"

#include <algorithm>

namespace headroom {
namespace {

/// Assumed rates at which bytes on disk come back, and the time that a pull or a build step takes besides.
constexpr double kPullBytesPerSecond = 50e6;
constexpr double kRebuildBytesPerSecond = 10e6;
constexpr double kSecondsPerItem = 0.001;

/// The idle time after which an item is half as likely to be wanted.
constexpr double kHalvingSeconds = 600;

}  // namespace

Policy::Policy(const Inventory& inventory, const Usage& usage) {
  for (const Item& item : inventory.items) {
    const double idle = std::max(to_seconds(inventory.time - item.last_used), 0.0);
    chances_.push_back(item.restore == Restore::unneeded ? 0 : 1 / (1 + idle / kHalvingSeconds));
  }
  for (const Usage::Chunk& chunk : usage.chunks()) {
    double chance = 0;
    double rate = kRebuildBytesPerSecond;
    for (const std::size_t holder : chunk.holders) {
      chance = std::max(chance, chances_[holder]);
      if (inventory.items[holder].restore == Restore::pull) rate = kPullBytesPerSecond;
    }
    chunk_losses_.push_back(chance * chunk.size.bytes.real() / rate);
  }
}

double Policy::loss(std::span<const std::size_t> items, std::span<const std::size_t> chunks) const {
  double seconds = 0;
  for (const std::size_t item : items) seconds += chances_[item] * kSecondsPerItem;
  for (const std::size_t chunk : chunks) seconds += chunk_losses_[chunk];
  return seconds;
}

}  // namespace headroom
