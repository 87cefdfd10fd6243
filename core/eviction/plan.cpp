#include "core/eviction/plan.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/eviction/project_shares.h"
#include "core/eviction/selection.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// To save a paused job, items go in these steps of age, and only for its bare need.
constexpr std::array<Duration, 3> kRescueAges{10s, 3s, 0s};

/// The items that may go once holds yield, and those that are too young do from `age` on.
std::vector<bool> yielding_from(const Holds& holds, Duration age) {
  std::vector<bool> allowed(holds.size());
  std::transform(holds.begin(), holds.end(), allowed.begin(),
                 [&](const auto& hold) { return !hold || hold->yields || hold->too_young >= age; });
  return allowed;
}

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

/// An emergency goes on to what is wanted, in each figure that is short and for which that can be had.
Spaces go_on(Spaces short_of, const Spaces& wanted, const Spaces& possible) {
  for (std::size_t i = 0; i < short_of.size(); ++i) {
    Space& target = short_of[i];
    if (target.bytes > Bytes{} && possible[i].bytes >= wanted[i].bytes)
      target.bytes = std::max(target.bytes, wanted[i].bytes);
    if (target.inodes > 0 && possible[i].inodes >= wanted[i].inodes)
      target.inodes = std::max(target.inodes, wanted[i].inodes);
  }
  return short_of;
}

/// Those that nobody can miss, for which no project should pay.
std::vector<bool> unneeded_chunks(const Inventory& inventory, const Usage& usage) {
  std::vector<bool> unneeded(usage.chunks().size());
  std::transform(usage.chunks().begin(), usage.chunks().end(), unneeded.begin(), [&](const Usage::Chunk& chunk) {
    return std::ranges::all_of(chunk.holders,
                               [&](std::size_t item) { return inventory.items[item].restore == Restore::unneeded; });
  });
  return unneeded;
}

/// The part of `target` that brings a project down to its share.
Spaces repayment(const Overdraft& over, const Usage& usage, const Selection& selection, const Spaces& target) {
  Bytes owed = over.size;
  for (std::size_t chunk = 0; chunk < over.chunks.size(); ++chunk) {
    if (over.chunks[chunk] && selection.frees(chunk)) owed -= usage.chunks()[chunk].size.bytes;
  }
  Spaces part(target.size());
  part[over.filesystem].bytes =
      std::min(target[over.filesystem].bytes, selection.freed()[over.filesystem].bytes + owed);
  return part;
}

/// What the goal is short of on the filesystems where an item lies.
std::string shortage(const Inventory& inventory, const Usage& usage, std::size_t item, const Spaces& target) {
  for (const std::size_t chunk : usage.chunks_of(item)) {
    const std::size_t filesystem = usage.chunks()[chunk].filesystem;
    const Space wanted = target[filesystem];
    if (wanted.empty()) continue;
    const char* what = wanted.inodes == 0 ? "bytes" : wanted.bytes == Bytes{} ? "inodes" : "bytes and inodes";
    return inventory.filesystems[filesystem].mount.native() + " is short of " + what;
  }
  return "it stands in the way of a parent";
}

std::string reason_for(const Inventory& inventory, std::size_t position, const Holds& holds, Space freed) {
  const Item& item = inventory.items[position];
  if (item.restore == Restore::unneeded) return "nothing refers to it";
  std::string reason = "idle for " + to_string(std::max(inventory.time - item.last_used, Duration{}));
  if (item.superseded) reason += ", and a newer one has replaced it";
  if (holds[position])
    reason +=
        holds[position]->yields ? ", and min_age yields in an emergency" : ", and a paused job would die otherwise";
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
  Spaces target = settle_target(goal, freed_by(usage, allowed));

  // All that is old enough goes before anything whose hold yields.
  Selection selection{inventory, usage, policy};
  const std::vector<Overdraft> overdrafts = find_overdrafts(inventory, usage);
  std::map<std::size_t, const Overdraft*> paid_by;
  const auto grow = [&](const Spaces& up_to) {
    if (!overdrafts.empty()) selection.grow(allowed, up_to, unneeded_chunks(inventory, usage));
    for (const Overdraft& over : overdrafts) {
      const std::size_t before = selection.items().size();
      selection.grow(allowed, repayment(over, usage, selection, up_to), over.chunks);
      for (const std::size_t item : std::span{selection.items()}.subspan(before)) paid_by[item] = &over;
    }
    selection.grow(allowed, up_to);
  };
  grow(target);
  const auto go_further = [&](const Spaces& short_of, Duration age) {
    if (total(missing_of(short_of, selection.freed())).empty()) return;
    allowed = yielding_from(holds, age);
    const Spaces further = age >= kLeastAge ? go_on(short_of, goal.wanted, freed_by(usage, allowed)) : short_of;
    grow(further);
    for (std::size_t i = 0; i < further.size(); ++i) target[i] = larger_of(target[i], further[i]);
  };
  go_further(goal.urgent, kLeastAge);
  for (const Duration age : kRescueAges) go_further(goal.vital, age);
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
    step_of[item]->reason =
        reason_for(inventory, item, holds, step_of[item]->freed) + "; " + shortage(inventory, usage, item, target);
    if (paid_by.contains(item)) step_of[item]->reason += ", and " + paid_by[item]->project + " is over its share";
  }
  return plan;
}

}  // namespace headroom
