#include "core/eviction/replay/cleaners.h"

#include <algorithm>

#include "core/eviction/plan.h"

namespace headroom {
namespace {

using Items = std::vector<std::size_t>;

/// BuildKit's defaults: the cache is held to `kMostCache` and leaves `kLeastFree`, but may always have `kReserve`.
struct Limit {
  double share;
  Bytes at_most;
  Bytes of(Bytes disk) const { return std::min(disk.scaled(share), at_most); }
};
constexpr Limit kReserve{0.1, {10'000'000'000}};
constexpr Limit kMostCache{0.8, {100'000'000'000}};
constexpr double kLeastFree = 0.2;

/// For each item, its place among the distinct values of `key`, scaled to at most 1.
template <typename Key>
std::vector<double> ranks(const Items& items, Key key) {
  std::vector<decltype(key(0))> values(items.size());
  std::ranges::transform(items, values.begin(), key);
  std::ranges::sort(values);
  values.erase(std::unique(values.begin(), values.end()), values.end());
  std::vector<double> found(items.size());
  std::ranges::transform(items, found.begin(), [&](std::size_t item) {
    const auto place = std::ranges::lower_bound(values, key(item)) - values.begin();
    return static_cast<double>(place + 1) / static_cast<double>(values.size());
  });
  return found;
}

/// BuildKit takes the childless record whose ranks by last use and by number of uses add up to the least, and spares
/// those that an image shares for as long as there are others.
std::optional<std::size_t> next_record(const SimulatedDisk& disk) {
  Items own;
  Items shared;
  for (const std::size_t item : disk.items()) {
    const Trace::Item& traced = disk.trace().items[item];
    if (!traced.build_cache || !disk.removable(item)) continue;
    const bool in_images = std::ranges::all_of(traced.layers, [&](std::size_t layer) { return disk.in_image(layer); });
    (in_images ? shared : own).push_back(item);
  }
  const Items& records = own.empty() ? shared : own;
  if (records.empty()) return std::nullopt;
  std::vector<double> sums = ranks(records, [&](std::size_t item) { return disk.state(item).last_used; });
  const std::vector<double> by_uses = ranks(records, [&](std::size_t item) { return disk.state(item).uses; });
  std::ranges::transform(sums, by_uses, sums.begin(), std::plus{});
  return records[std::ranges::min_element(sums) - sums.begin()];
}

void collect_build_cache(SimulatedDisk& disk) {
  const Bytes for_free_space = disk.build_cache_size() - disk.short_of(disk.size().scaled(kLeastFree));
  const Bytes keep = std::max(std::min(kMostCache.of(disk.size()), for_free_space), kReserve.of(disk.size()));
  while (disk.build_cache_size() > keep) {
    const std::optional<std::size_t> record = next_record(disk);
    if (!record) return;
    disk.remove(*record);
  }
}

void prune(SimulatedDisk& disk, Duration min_age, const PruneGoal& goal, const PolicyMaker& make_policy) {
  const SimulatedDisk::Scan scan = disk.scan();
  const Usage usage{scan.inventory};
  const PrunePlan plan =
      plan_prune(scan.inventory, usage, find_holds(scan.inventory, {min_age}), goal, make_policy(disk, scan, usage));
  for (const PrunePlan::Step& step : plan.steps) disk.remove(scan.items[step.item]);
}

}  // namespace

void remove_oldest(SimulatedDisk& disk, Bytes available, const std::function<bool(std::size_t)>& eligible) {
  if (disk.short_of(available) == Bytes{}) return;
  // A child stands after its parents in the trace, and was never used later than they were.
  Items order{disk.items().rbegin(), disk.items().rend()};
  std::ranges::stable_sort(order, {}, [&](std::size_t item) { return disk.state(item).last_used; });
  for (const std::size_t item : order) {
    if (disk.short_of(available) == Bytes{}) return;
    if (disk.removable(item) && (!eligible || eligible(item))) disk.remove(item);
  }
}

Cleaner planning_cleaner(std::string name, const PolicyMaker& make_policy) {
  const auto make_room = [make_policy](SimulatedDisk& disk, const CleaningRules& rules) {
    const Spaces overdraft{{disk.short_of()}};
    prune(disk, rules.min_age, {.wanted = overdraft, .urgent = overdraft}, make_policy);
  };
  const auto tidy = [make_policy](SimulatedDisk& disk, const CleaningRules& rules) {
    if (disk.short_of(rules.low) == Bytes{}) return;
    prune(disk, rules.min_age, {{{disk.short_of(rules.high)}}, {{disk.short_of(rules.low)}}}, make_policy);
  };
  return {std::move(name), make_room, tidy};
}

Cleaner headroom_cleaner() {
  return planning_cleaner("headroom",
                          [](const SimulatedDisk& /*disk*/, const SimulatedDisk::Scan& scan, const Usage& usage) {
                            return Policy{scan.inventory, usage};
                          });
}

Cleaner lru_cleaner() {
  const auto make_room = [](SimulatedDisk& disk, const CleaningRules& /*rules*/) {
    remove_oldest(disk, {}, [&](std::size_t item) { return !disk.trace().items[item].build_cache; });
  };
  const auto tidy = [](SimulatedDisk& disk, const CleaningRules& rules) {
    if (disk.built()) collect_build_cache(disk);
    if (disk.short_of(rules.low) == Bytes{}) return;
    remove_oldest(disk, rules.high, [&](std::size_t item) {
      return !disk.trace().items[item].build_cache && disk.now() - disk.state(item).last_used >= rules.min_age;
    });
  };
  return {"lru", make_room, tidy};
}

Cleaner prune_all_cleaner() {
  const auto tidy = [](SimulatedDisk& disk, const CleaningRules& rules) {
    if (disk.short_of(rules.low) > Bytes{}) remove_oldest(disk, disk.size());
  };
  return {"prune-all", [](SimulatedDisk& /*disk*/, const CleaningRules& /*rules*/) {}, tidy};
}

}  // namespace headroom
