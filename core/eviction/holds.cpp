#include "core/eviction/holds.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "model/naming.h"

namespace headroom {
namespace {

/// Every name goes with the item, so the patterns must cover each.
bool is_expendable(const Item& item, const std::vector<std::string>& patterns) {
  const auto covered = [&](const std::string& name) {
    const Item alone{.kind = item.kind, .id = item.id, .names = {name}};
    return std::ranges::any_of(patterns, [&](const std::string& pattern) { return names_item(pattern, alone); });
  };
  return !item.names.empty() && std::ranges::all_of(item.names, covered);
}

std::optional<Hold> hold_on(const Inventory& inventory, const Inventory::ItemFacts& item, const KeepRules& rules) {
  using Kind = Hold::Kind;
  const auto means_item = [&](const std::string& pattern) { return names_item(pattern, item); };
  if (inventory.sources[item.source].problem) return Hold{Kind::source_unreadable, "its source cannot be read in full"};
  if (item.hold && item.hold->kind == Kind::in_use) return item.hold;
  if (const auto pin = std::ranges::find_if(rules.pins, means_item); pin != rules.pins.end()) {
    return Hold{Kind::pinned, "pinned by " + *pin};
  }
  const bool only_copy = item.restore == Restore::never && !rules.built_by_jobs.contains(item.id);
  if (only_copy && !is_expendable(item, rules.prune_unpushed)) {
    return Hold{Kind::only_copy, "no registry is known to have it"};
  }
  if (item.hold) return item.hold;
  const Duration age = std::max(inventory.time - item.last_used, Duration{});
  if (age >= rules.min_age) return std::nullopt;
  if (const Duration ahead = item.last_used - inventory.time; ahead >= kLeastAge) {
    return Hold{Kind::young, fmt::format("its last use is dated {} ahead of the clock", to_string(ahead))};
  }
  return Hold{Kind::young, fmt::format("used {} ago, within min_age ({})", to_string(age), to_string(rules.min_age)),
              age >= kLeastAge && !only_copy, age < kLeastAge && !only_copy ? std::optional{age} : std::nullopt};
}

/// A pinned image keeps the cache records that it was made of.
void hold_stages(const Inventory& inventory, Holds& holds, const std::vector<std::string>& pins) {
  std::vector<bool> pinned(holds.size());
  for (std::size_t i = 0; i < holds.size(); ++i) {
    const Item& item = inventory.items[i];
    const auto means_item = [&](const std::string& pattern) { return names_item(pattern, item); };
    pinned[i] = item.kind == ItemKind::image && std::ranges::any_of(pins, means_item);
  }
  for (std::size_t i = 0; i < holds.size(); ++i) {
    const std::vector<std::size_t>& images = inventory.items[i].images;
    const auto image = std::ranges::find_if(images, [&](std::size_t each) { return pinned[each]; });
    if (image == images.end() || (holds[i] && holds[i]->kind <= Hold::Kind::pinned)) continue;
    holds[i] = Hold{Hold::Kind::pinned, "a stage of the pinned image " + inventory.items[*image].name()};
  }
}

/// Grows with how readily a hold gives way.
Duration weakness(const Hold& hold) { return hold.yields ? kLeastAge : hold.too_young.value_or(Duration{-1}); }

}  // namespace

std::vector<std::size_t> unheld(const Holds& holds) {
  std::vector<std::size_t> items;
  for (std::size_t item = 0; item < holds.size(); ++item) {
    if (!holds[item]) items.push_back(item);
  }
  return items;
}

Holds find_holds(const Inventory& inventory, const KeepRules& rules) {
  Holds holds;
  holds.reserve(inventory.items.size());
  for (const Inventory::ItemFacts& item : inventory.items) holds.push_back(hold_on(inventory, item, rules));
  if (!rules.pins.empty()) hold_stages(inventory, holds, rules.pins);
  hold_parents(inventory, holds);
  return holds;
}

void hold_parents(const Inventory& inventory, Holds& holds) {
  std::vector<std::size_t> pending;
  for (std::size_t item = 0; item < holds.size(); ++item) {
    if (holds[item]) pending.push_back(item);
  }
  while (!pending.empty()) {
    const std::size_t child = pending.back();
    pending.pop_back();
    for (const std::size_t parent : inventory.items[child].parents) {
      if (holds[parent] && weakness(*holds[parent]) <= weakness(*holds[child])) continue;
      holds[parent] =
          Hold{Hold::Kind::required, fmt::format("needed by {}, which stays", inventory.items[child].name()),
               holds[child]->yields, holds[child]->too_young};
      pending.push_back(parent);
    }
  }
}

}  // namespace headroom
