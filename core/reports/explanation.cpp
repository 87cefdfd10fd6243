#include "core/reports/explanation.h"

#include <algorithm>
#include <map>

namespace headroom {
namespace {

Spaces size_of_all(const Inventory& inventory) {
  Spaces sizes;
  for (const Filesystem& filesystem : inventory.filesystems) sizes.push_back({filesystem.size.bytes});
  return sizes;
}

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

/// Removes the items from `tally`, and weighs what that frees.
Explanation::Weight weigh(const std::vector<std::size_t>& items, const Usage& usage, const Policy& policy,
                          Usage::Tally& tally) {
  const Space before = total(tally.freed());
  std::vector<std::size_t> chunks;
  for (const std::size_t item : items) {
    tally.remove(item);
    std::ranges::copy_if(usage.chunks_of(item), std::back_inserter(chunks),
                         [&](std::size_t chunk) { return tally.is_free(chunk); });
  }
  return {items.size(), total(tally.freed()) - before, policy.stake_in(chunks)};
}

}  // namespace

std::optional<double> Explanation::Weight::loss_per_gib() const {
  if (freed.bytes == Bytes{}) return std::nullopt;
  return stake.loss / (freed.bytes.real() / gib(1).real());
}

const char* Explanation::Weight::evidence() const {
  // Small files beside a layer, which no engine times, do not make its figure a guess.
  constexpr double kNearlyAll = 0.95;
  if (stake.measured == 0) return "assumed";
  return stake.measured >= kNearlyAll * stake.seconds ? "measured" : "partly measured";
}

PrunePlan order_of_going(const Inventory& inventory, const Usage& usage, const Holds& holds) {
  // As they would once they are old enough, rather than by the seconds of their age.
  Holds in_time = holds;
  for (std::optional<Hold>& hold : in_time) {
    if (hold && hold->too_young) hold->yields = true;
  }
  const Spaces everything = size_of_all(inventory);
  return plan_prune(inventory, usage, in_time, {.wanted = everything, .urgent = everything});
}

std::vector<ItemUsage> rank_by_size(const Inventory& inventory, const Usage& usage, const Holds& holds) {
  std::vector<ItemUsage> all;
  all.reserve(inventory.items.size());
  for (std::size_t item = 0; item < inventory.items.size(); ++item) all.push_back(usage_of(usage, item));
  std::size_t order = 0;
  for (const PrunePlan::Step& step : order_of_going(inventory, usage, holds).steps) all[step.item].order = ++order;
  std::ranges::stable_sort(all, std::greater{}, [](const ItemUsage& each) {
    return std::pair{each.exclusive.bytes, each.shared.bytes};
  });
  return all;
}

std::vector<Explanation> explain(const Inventory& inventory, const Usage& usage, const KeepRules& rules,
                                 const std::vector<std::size_t>& items) {
  const Holds holds = find_holds(inventory, rules);
  const Policy policy{inventory, usage};
  const PrunePlan plan = plan_prune(inventory, usage, holds, {size_of_all(inventory)}, policy);

  Usage::Tally tally{usage};
  std::map<std::size_t, Explanation> found;
  for (const std::size_t item : items) {
    found[item] = {.usage = usage_of(usage, item),
                   .partners = partners_of(usage, item),
                   .holds = all_holds_on(inventory, rules, holds, item),
                   .chance_of_reuse = policy.chance_of_reuse(item),
                   .weight = weigh({item}, usage, policy, tally)};
    tally.restore(item);
  }
  for (std::size_t first = 0, end = 0; first < plan.steps.size(); first = end) {
    std::vector<std::size_t> group;
    while (end < plan.steps.size() && plan.steps[end].group == plan.steps[first].group) {
      group.push_back(plan.steps[end++].item);
    }
    const Bytes freed_before = total(tally.freed()).bytes;
    const Explanation::Weight weight = weigh(group, usage, policy, tally);
    for (std::size_t i = 0; i < group.size(); ++i) {
      const auto asked = found.find(group[i]);
      if (asked == found.end()) continue;
      asked->second.turn = {first + i + 1, plan.steps.size(), freed_before};
      asked->second.weight = weight;
    }
  }

  std::vector<Explanation> explanations;
  explanations.reserve(items.size());
  for (const std::size_t item : items) explanations.push_back(found.at(item));
  return explanations;
}

}  // namespace headroom
