#include "core/eviction/step_reuse.h"

#include <algorithm>
#include <unordered_map>

namespace headroom {
namespace {

/// A base is the same under another tag or digest.
std::string_view text_of(const Item& record) {
  std::string_view text = record.description;
  if (record.restore != Restore::pull || text.starts_with('@')) return text;
  text = text.substr(0, text.find('@'));
  const std::size_t colon = text.rfind(':');
  return text.find('/', colon) == std::string_view::npos ? text.substr(0, colon) : text;
}

/// By item: a hash of its text and of the steps before it, which the versions of one step have in common.
std::vector<std::size_t> step_keys(const std::vector<Inventory::ItemFacts>& items) {
  std::vector<std::size_t> keys(items.size());
  std::vector<bool> seen(items.size());
  std::vector<std::size_t> chain;
  for (std::size_t last = 0; last < items.size(); ++last) {
    if (items[last].kind != ItemKind::build_cache) continue;
    for (std::size_t step = last; !seen[step];) {
      seen[step] = true;
      chain.push_back(step);
      if (!items[step].parents.empty()) step = items[step].parents.front();
    }
    for (; !chain.empty(); chain.pop_back()) {
      const Inventory::ItemFacts& step = items[chain.back()];
      const std::size_t before = step.parents.empty() ? step.source : keys[step.parents.front()];
      keys[chain.back()] = before * 31 + std::hash<std::string_view>{}(text_of(step));
    }
  }
  return keys;
}

}  // namespace

std::vector<double> step_reuse_shares(const Inventory& inventory) {
  /// One reuse is taken for granted, so that a step that was built once gets a half.
  struct Uses {
    double all = 1;
    double again = 1;
  };
  const std::vector<Inventory::ItemFacts>& items = inventory.items;
  const std::vector<std::size_t> keys = step_keys(items);
  std::unordered_map<std::size_t, Uses> steps;
  std::vector<const Uses*> step_of(items.size());
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (items[i].kind != ItemKind::build_cache) continue;
    Uses& step = steps[keys[i]];
    const double uses = std::max(items[i].recent_uses, 1.0);
    step.all += uses;
    step.again += uses - 1;
    step_of[i] = &step;
  }
  std::vector<double> shares(items.size());
  std::ranges::transform(step_of, shares.begin(),
                         [](const Uses* step) { return step == nullptr ? 1 : step->again / step->all; });
  return shares;
}

}  // namespace headroom
