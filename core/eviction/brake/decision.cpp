#include "core/eviction/brake/decision.h"

#include <algorithm>

namespace headroom {
namespace {

/// From a look to a frozen writer, with a busy processor.
constexpr double kSecondsToStop = 0.08;
/// That long at 2 GB a second, which one process can write to the page cache.
constexpr Bytes kUsualLine = mib(150);
constexpr std::uint64_t kInodeLine = 5000;

Space half_of(Space space) { return {space.bytes.scaled(0.5), space.inodes / 2}; }

}  // namespace

Space brake_line(Space size, Space low_watermark, Bytes rate) {
  // A large disk has many writers at once, and a tiny one cannot spare the usual.
  const Bytes by_size = std::min(std::clamp(size.bytes.scaled(0.01), kUsualLine, gib(2)), size.bytes.scaled(0.1));
  const Bytes by_rate = std::min(rate.scaled(kSecondsToStop), size.bytes.scaled(0.25));
  return {std::max(std::min(by_size, low_watermark.bytes), by_rate), std::min(kInodeLine, low_watermark.inodes / 2)};
}

Space Squeeze::needed() const {
  Space sum = line + Space{foreseen};
  for (const Contender& contender : contenders) sum.bytes += contender.owed;
  return sum;
}

Braking decide(const Squeeze& squeeze) {
  const std::vector<Contender>& all = squeeze.contenders;
  if (all.empty() && squeeze.foreseen == Bytes{}) return {};
  // While a prune is still at work, paused writers wait for more than the bare need.
  const bool waiting = !squeeze.pruned && std::ranges::any_of(all, &Contender::paused);
  if (squeeze.available.covers(squeeze.needed() + (waiting ? half_of(squeeze.line) : Space{}))) return {};

  Braking braking{.short_of_room = true};
  for (const Contender& contender : all) {
    if (!contender.let_go) braking.paused.insert(contender.key);
  }
  if (all.empty() || !squeeze.pruned) return braking;
  const Contender& first = *std::ranges::min_element(all, {}, [](const Contender& each) {
    return std::tuple{!each.let_go, each.remaining, each.paused};
  });
  const Space bare = squeeze.line + Space{squeeze.foreseen};
  const Space margin = first.paused && squeeze.hopeful ? half_of(squeeze.line) : Space{};
  if (!first.let_go && !squeeze.available.covers(bare + Space{first.owed} + margin)) {
    if (squeeze.hopeful) return braking;
    (squeeze.available.covers(bare) ? braking.forgive : braking.let_go) = first.key;
  }
  braking.first = first.key;
  braking.paused.erase(first.key);
  return braking;
}

}  // namespace headroom
