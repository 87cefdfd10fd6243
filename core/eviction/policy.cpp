#include "core/eviction/policy.h"

#include <algorithm>
#include <cmath>

#include "core/eviction/cached_layers.h"
#include "core/eviction/step_reuse.h"
#include "core/inventory/timing.h"
#include "core/inventory/uses.h"
#include "core/sources/toolchain/source.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

// docs/policy.md gives the formula. Its constants were chosen on the `tuning` set of benchmarks/histories, and on
// made-up workloads.

/// What a first use counts for: most things that a CI host makes are never used again.
constexpr double kFirstUse = 0.3;
/// The chance just after a use, where the uses count for one.
constexpr double kFreshChance = 0.01;
/// The idle time that leaves a quarter of the chance, after a single use.
constexpr Duration kPatience = 12h;
/// More uses raise both, but slowly: what was wanted most often is the version of a step that has just been replaced.
constexpr double kPowerOfUses = 0.3;
/// How much the other versions of a step say about a record that was used once. Its own uses then take their place.
constexpr double kPowerOfStepReuse = 0.5;
/// What is left of the chance of an item that a newer one has replaced. For a step, that is less certain.
constexpr double kSupersededImage = 0.01;
constexpr double kSupersededStep = 0.2;

/// How something was used.
struct Habit {
  TimePoint last;
  double uses = 1;      ///< As of `last`.
  double standing = 0;  ///< Scales the chance: 1 for what is current, 0 for what nothing can refer to.
};

Habit habit_of(const Item& item) {
  if (item.restore == Restore::unneeded) return {};
  const double standing = !item.superseded                     ? 1
                          : item.kind == ItemKind::build_cache ? kSupersededStep
                                                               : kSupersededImage;
  return {item.last_used, std::max(item.recent_uses, 1.0), standing};
}

double chance_of(const Habit& habit, TimePoint now) {
  const double patience = to_seconds(kPatience) * std::pow(habit.uses, kPowerOfUses);
  const double staleness = 1 + std::max(to_seconds(now - habit.last), 0.0) / patience;
  const double fresh = std::min(kFreshChance * std::pow(habit.uses - 1 + kFirstUse, kPowerOfUses), 1.0);
  return habit.standing * fresh / (staleness * staleness);
}

/// Shared data is wanted when any of its holders is, so their uses add up: a base is in steady use although each
/// image on it is used once.
Habit joint_habit(const std::vector<Habit>& habits) {
  Habit joint{.uses = 0};
  for (const Habit& habit : habits) {
    joint.last = std::max(joint.last, habit.last);
    joint.standing = std::max(joint.standing, habit.standing);
  }
  for (const Habit& habit : habits) {
    if (habit.standing == joint.standing) joint.uses += faded(habit.uses, joint.last - habit.last);
  }
  joint.uses = std::max(joint.uses, 1.0);
  return joint;
}

std::vector<double> chances_of_items(const Inventory& inventory) {
  std::vector<double> chances = step_reuse_shares(inventory);
  for (std::size_t i = 0; i < chances.size(); ++i) {
    const Habit habit = habit_of(inventory.items[i]);
    chances[i] = chance_of(habit, inventory.time) * std::pow(chances[i], kPowerOfStepReuse / habit.uses);
  }
  return chances;
}

std::vector<double> chances_of_chunks(const Inventory& inventory, const Usage& usage,
                                      const std::vector<double>& of_items) {
  // A child's uses are already among its parent's.
  std::vector<std::optional<Habit>> without_parent(of_items.size());
  std::ranges::transform(inventory.items, without_parent.begin(), [](const Item& item) {
    return item.parents.empty() ? std::optional{habit_of(item)} : std::nullopt;
  });
  std::vector<double> chances;
  std::vector<Habit> habits;
  for (const Usage::Chunk& chunk : usage.chunks()) {
    double& chance = chances.emplace_back();
    habits.clear();
    for (const std::size_t holder : chunk.holders) {
      chance = std::max(chance, of_items[holder]);
      if (without_parent[holder]) habits.push_back(*without_parent[holder]);
    }
    if (habits.size() > 1) chance = std::max(chance, chance_of(joint_habit(habits), inventory.time));
  }
  return chances;
}

/// A toolchain has no history on a machine that is new, and the job waits while it is deleted.
void price_toolchains(const Inventory& inventory, const Usage& usage, std::vector<Policy::Stake>& stakes) {
  if (std::ranges::count(inventory.sources, &kToolchainKind, &Inventory::SourceFacts::kind) == 0) return;
  for (const Inventory::ItemFacts& item : inventory.items) {
    if (inventory.sources[item.source].kind != &kToolchainKind || item.restore == Restore::unneeded) continue;
    if (const std::optional<std::size_t> chunk = usage.chunk_of_layer(item.layers.front()))
      stakes[*chunk].loss = toolchain_loss(item.names.back(), usage.chunks()[*chunk].size.inodes);
  }
}

}  // namespace

Policy::Policy(const Inventory& inventory, const Usage& usage)
    : stakes_(usage.chunks().size()), chances_{chances_of_items(inventory)} {
  std::vector<RestoreTime> times = restore_times(inventory);
  std::vector<double> chances = chances_of_chunks(inventory, usage, chances_);
  for (const CachedLayerPair& pair : allow_for_cache(inventory, times)) {
    const std::optional<std::size_t> in_engine = usage.chunk_of_layer(pair.in_engine);
    const std::optional<std::size_t> in_cache = usage.chunk_of_layer(pair.in_cache);
    if (!in_engine || !in_cache) continue;
    stakes_[*in_engine].cached += inventory.layers[pair.in_engine].size.bytes;
    // Nobody asks the cache for what an engine has. The copy is wanted as often, and must outlast the engine's.
    chances[*in_cache] = std::max(chances[*in_cache], chances[*in_engine]);
  }
  for (std::size_t layer = 0; layer < times.size(); ++layer) {
    const std::optional<std::size_t> chunk = usage.chunk_of_layer(layer);
    if (!chunk) continue;
    stakes_[*chunk].seconds += times[layer].seconds;
    if (times[layer].measured) stakes_[*chunk].measured += times[layer].seconds;
  }
  for (std::size_t chunk = 0; chunk < stakes_.size(); ++chunk)
    stakes_[chunk].loss = chances[chunk] * stakes_[chunk].seconds;
  price_toolchains(inventory, usage, stakes_);
}

Policy::Stake Policy::stake_in(std::span<const std::size_t> chunks) const {
  Stake sum;
  for (const std::size_t chunk : chunks) {
    sum.seconds += stakes_[chunk].seconds;
    sum.measured += stakes_[chunk].measured;
    sum.loss += stakes_[chunk].loss;
    sum.cached += stakes_[chunk].cached;
  }
  return sum;
}

}  // namespace headroom
