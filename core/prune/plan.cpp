#include "core/prune/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/prune/selection.h"

namespace headroom {
namespace {

Spaces freed_by(const Usage& usage, const std::vector<bool>& chosen) {
  Usage::Tally tally{usage};
  for (std::size_t item = 0; item < chosen.size(); ++item) {
    if (chosen[item]) tally.remove(item);
  }
  return tally.freed();
}

/// For each figure: what is wanted if that can be had, else the fallback; and no less than is urgent.
Spaces settle_target(const PruneGoal& goal, const Spaces& possible) {
  Spaces target = goal.wanted;
  for (std::size_t i = 0; i < goal.fallback.size(); ++i) {
    if (possible[i].bytes < target[i].bytes) target[i].bytes = goal.fallback[i].bytes;
    if (possible[i].inodes < target[i].inodes) target[i].inodes = goal.fallback[i].inodes;
  }
  for (std::size_t i = 0; i < target.size(); ++i) target[i] = smaller_of(target[i], possible[i]);
  for (std::size_t i = 0; i < goal.urgent.size(); ++i) target[i] = larger_of(target[i], goal.urgent[i]);
  return target;
}

/// What the goal is short of on the filesystems where an item lies.
std::string shortage(const Inventory& inventory, const Usage& usage, std::size_t item, const Spaces& target) {
  for (const std::size_t chunk : usage.chunks_of(item)) {
    const std::size_t filesystem = usage.chunks()[chunk].filesystem;
    const Space wanted = target[filesystem];
    if (wanted.empty()) continue;
    const char* what = wanted.inodes == 0 ? "bytes" : wanted.bytes == Bytes{} ? "inodes" : "bytes and inodes";
    return fmt::format("{} is short of {}", inventory.filesystems[filesystem].mount.native(), what);
  }
  return "it stands in the way of a parent";
}

std::string reason_for(const Inventory& inventory, std::size_t position, const Holds& holds, Space freed) {
  const Item& item = inventory.items[position];
  if (item.restore == Restore::unneeded) return "nothing refers to it";
  std::string reason = fmt::format("idle for {}", to_string(std::max(inventory.time - item.last_used, Duration{})));
  if (item.superseded) reason += ", and a newer one has replaced it";
  if (holds[position]) reason += ", and min_age yields in an emergency";
  if (freed.empty()) reason += ", and frees space together with what follows";
  return reason;
}

}  // namespace

PrunePlan plan_prune(const Inventory& inventory, const Usage& usage, const Holds& holds, const PruneGoal& goal) {
  return plan_prune(inventory, usage, holds, goal, Policy{inventory, usage});
}

PrunePlan plan_prune(const Inventory& inventory, const Usage& usage, const Holds& holds, const PruneGoal& goal,
                     const Policy& policy) {
  std::vector<bool> allowed(holds.size());
  std::transform(holds.begin(), holds.end(), allowed.begin(), [](const auto& hold) { return !hold; });
  const Spaces target = settle_target(goal, freed_by(usage, allowed));

  // All that is old enough goes before anything whose hold yields.
  Selection selection{inventory, usage, policy};
  selection.grow(allowed, target);
  if (!goal.urgent.empty()) {
    std::transform(holds.begin(), holds.end(), allowed.begin(), [](const auto& hold) { return !hold || hold->yields; });
    selection.grow(allowed, goal.urgent);
  }
  selection.trim(target);

  PrunePlan plan{.freed = selection.freed(), .missing = missing_of(goal.wanted, selection.freed())};
  Usage::Tally tally{usage};
  std::vector<PrunePlan::Step*> step_of(holds.size());
  plan.steps.reserve(selection.items().size());
  for (const std::size_t item : selection.items()) {
    const Space before = total(tally.freed());
    tally.remove(item);
    step_of[item] = &plan.steps.emplace_back(PrunePlan::Step{item, total(tally.freed()) - before});
  }
  // In the inventory's order, which reads a large one much faster than the plan's.
  for (std::size_t item = 0; item < step_of.size(); ++item) {
    if (step_of[item] == nullptr) continue;
    step_of[item]->group = selection.group_of_item(item);
    step_of[item]->reason = fmt::format("{}; {}", reason_for(inventory, item, holds, step_of[item]->freed),
                                        shortage(inventory, usage, item, target));
  }
  return plan;
}

}  // namespace headroom
