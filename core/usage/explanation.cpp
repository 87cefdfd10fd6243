#include "core/usage/explanation.h"

#include <algorithm>
#include <map>

#include "core/prune/plan.h"

namespace headroom {
namespace {

ItemUsage usage_of(const Usage& usage, std::size_t item) {
  const Space exclusive = total(usage.freed_by({&item, 1}));
  return {item, exclusive, usage.held_by(item) - exclusive};
}

std::vector<Explanation::Partner> partners_of(const Usage& usage, std::size_t item) {
  std::map<std::size_t, Bytes> common;
  for (const std::size_t chunk : usage.chunks_of(item)) {
    for (const std::size_t holder : usage.chunks()[chunk].holders) common[holder] += usage.chunks()[chunk].size.bytes;
  }
  common.erase(item);
  std::vector<Explanation::Partner> partners;
  partners.reserve(common.size());
  for (const auto& [other, bytes] : common) partners.push_back({other, bytes});
  std::ranges::stable_sort(partners, std::greater{}, &Explanation::Partner::common);
  return partners;
}

}  // namespace

std::vector<ItemUsage> rank_by_size(const Inventory& inventory, const Usage& usage) {
  std::vector<ItemUsage> all;
  all.reserve(inventory.items.size());
  for (std::size_t item = 0; item < inventory.items.size(); ++item) all.push_back(usage_of(usage, item));
  std::ranges::stable_sort(all, std::greater{}, [](const ItemUsage& each) {
    return std::pair{each.exclusive.bytes, each.shared.bytes};
  });
  return all;
}

std::vector<Explanation> explain(const Inventory& inventory, const Usage& usage, const Holds& holds,
                                 const std::vector<std::size_t>& items) {
  PruneGoal everything;
  for (const Filesystem& filesystem : inventory.filesystems) everything.wanted.push_back({filesystem.size.bytes});
  const PrunePlan plan = plan_prune(inventory, usage, holds, everything);
  std::map<std::size_t, Explanation::Turn> turns;
  Bytes freed;
  for (const PrunePlan::Step& step : plan.steps) {
    turns.emplace(step.item, Explanation::Turn{turns.size() + 1, plan.steps.size(), freed});
    freed += step.freed.bytes;
  }

  std::vector<Explanation> explanations;
  for (const std::size_t item : items) {
    explanations.push_back({usage_of(usage, item), partners_of(usage, item), holds[item]});
    if (turns.contains(item)) explanations.back().turn = turns[item];
  }
  return explanations;
}

}  // namespace headroom
