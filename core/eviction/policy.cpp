#include "core/eviction/policy.h"

#include <algorithm>
#include <cmath>

#include "core/inventory/timing.h"
#include "core/inventory/uses.h"
#include "core/sources/toolchain/source.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

// docs/policy.md gives the formula. Its constants were chosen with benchmarks/policy.cpp.

/// What a first use counts for: most things that a CI host makes are never used again.
constexpr double kFirstUse = 0.3;
/// The chance, for each square root of the recent uses, just after a use.
constexpr double kChancePerRoot = 0.01;
/// The idle time that leaves a quarter of the chance.
constexpr Duration kPatience = 12h;
/// What is left of the chance of an item that a newer one has replaced. For a step, that is less certain.
constexpr double kSupersededImage = 0.01;
constexpr double kSupersededStep = 0.2;

/// How something was used.
struct Habit {
  TimePoint last;
  double uses = 0;      ///< As of `last`.
  double standing = 0;  ///< Scales the chance: 1 for what is current, 0 for what nothing can refer to.
  bool has_parent = false;
};

Habit habit_of(const Item& item) {
  if (item.restore == Restore::unneeded) return {};
  const double standing = !item.superseded                     ? 1
                          : item.kind == ItemKind::build_cache ? kSupersededStep
                                                               : kSupersededImage;
  return {item.last_used, std::max(item.recent_uses, 1.0), standing, !item.parents.empty()};
}

double chance_of(const Habit& habit, TimePoint now) {
  const double staleness = 1 + std::max(to_seconds(now - habit.last), 0.0) / to_seconds(kPatience);
  const double fresh = std::min(kChancePerRoot * std::sqrt(std::max(habit.uses - 1, 0.0) + kFirstUse), 1.0);
  return habit.standing * fresh / (staleness * staleness);
}

/// Shared data is wanted when any of its holders is, so their uses add up: a base is in steady use although each
/// image on it is used once. A child's uses are already among its parent's.
Habit joint_habit(const std::vector<Habit>& habits, std::span<const std::size_t> holders) {
  Habit joint;
  for (const std::size_t holder : holders) {
    joint.last = std::max(joint.last, habits[holder].last);
    joint.standing = std::max(joint.standing, habits[holder].standing);
  }
  double sum = 0;
  for (const std::size_t holder : holders) {
    const Habit& habit = habits[holder];
    if (habit.standing < joint.standing || (habit.has_parent && habit.uses <= joint.uses)) continue;
    const double uses = faded(habit.uses, joint.last - habit.last);
    if (!habit.has_parent) sum += uses;
    joint.uses = std::max({joint.uses, uses, sum});
  }
  return joint;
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

double chance_of_reuse(const Item& item, TimePoint now) { return chance_of(habit_of(item), now); }

Policy::Policy(const Inventory& inventory, const Usage& usage) : stakes_(usage.chunks().size()) {
  const std::vector<RestoreTime> times = restore_times(inventory);
  for (std::size_t layer = 0; layer < times.size(); ++layer) {
    const std::optional<std::size_t> chunk = usage.chunk_of_layer(layer);
    if (!chunk) continue;
    stakes_[*chunk].seconds += times[layer].seconds;
    if (times[layer].measured) stakes_[*chunk].measured += times[layer].seconds;
  }
  std::vector<Habit> habits(inventory.items.size());
  std::ranges::transform(inventory.items, habits.begin(), habit_of);
  for (std::size_t chunk = 0; chunk < stakes_.size(); ++chunk) {
    const Habit habit = joint_habit(habits, usage.chunks()[chunk].holders);
    stakes_[chunk].loss = chance_of(habit, inventory.time) * stakes_[chunk].seconds;
  }
  price_toolchains(inventory, usage, stakes_);
}

Policy::Stake Policy::stake_in(std::span<const std::size_t> chunks) const {
  Stake sum;
  for (const std::size_t chunk : chunks) {
    sum.seconds += stakes_[chunk].seconds;
    sum.measured += stakes_[chunk].measured;
    sum.loss += stakes_[chunk].loss;
  }
  return sum;
}

}  // namespace headroom
