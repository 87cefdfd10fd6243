#include "core/prune/plan.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/prune/selection.h"

namespace headroom {
namespace {

Space least(Space a, Space b) { return a - (a - b); }

std::vector<std::size_t> positions_of(const std::vector<bool>& chosen) {
  std::vector<std::size_t> positions;
  for (std::size_t i = 0; i < chosen.size(); ++i) {
    if (chosen[i]) positions.push_back(i);
  }
  return positions;
}

/// For each figure: what is wanted if that can be had, else the fallback.
Spaces settle_target(const PruneGoal& goal, const Spaces& possible) {
  Spaces target = goal.wanted;
  for (std::size_t i = 0; i < goal.fallback.size(); ++i) {
    if (possible[i].bytes < target[i].bytes) target[i].bytes = goal.fallback[i].bytes;
    if (possible[i].inodes < target[i].inodes) target[i].inodes = goal.fallback[i].inodes;
  }
  for (std::size_t i = 0; i < target.size(); ++i) target[i] = least(target[i], possible[i]);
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
  std::string reason = fmt::format("idle for {}", to_string(inventory.time - item.last_used));
  if (holds[position]) reason += ", and min_age yields in an emergency";
  if (freed.empty()) reason += ", and frees space together with what follows";
  return reason;
}

}  // namespace

PrunePlan plan_prune(const Inventory& inventory, const Usage& usage, const Holds& holds, const PruneGoal& goal) {
  std::vector<bool> allowed(holds.size());
  std::transform(holds.begin(), holds.end(), allowed.begin(), [](const auto& hold) { return !hold; });
  Spaces target = settle_target(goal, usage.freed_by(positions_of(allowed)));

  const Policy policy{inventory, usage};
  Selection selection{inventory, usage, policy};
  selection.grow(allowed, target);
  if (!goal.urgent.empty()) {
    std::transform(holds.begin(), holds.end(), allowed.begin(), [](const auto& hold) { return !hold || hold->yields; });
    selection.grow(allowed, goal.urgent);
    for (std::size_t i = 0; i < target.size(); ++i) target[i] += goal.urgent[i] - target[i];
  }
  selection.trim(target);

  PrunePlan plan{.freed = selection.freed(), .missing = missing_of(goal.wanted, selection.freed())};
  Usage::Tally tally{usage};
  for (const std::size_t item : selection.items()) {
    const Space before = total(tally.freed());
    tally.remove(item);
    const Space freed = total(tally.freed()) - before;
    plan.steps.push_back(
        {item, freed,
         fmt::format("{}; {}", reason_for(inventory, item, holds, freed), shortage(inventory, usage, item, target))});
  }
  return plan;
}

}  // namespace headroom
