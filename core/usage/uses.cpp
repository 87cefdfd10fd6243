#include "core/usage/uses.h"

#include <algorithm>
#include <numeric>

namespace headroom {
namespace {

/// A pull, a tag and a run within this time are one use.
constexpr Duration kOneUse = std::chrono::minutes{1};

}  // namespace

std::optional<TimePoint> reported_use(const Item& item, const std::map<std::string, TimePoint>& reported) {
  std::optional<TimePoint> latest;
  const auto consider = [&](const std::string& key) {
    const auto found = reported.find(key);
    if (found != reported.end() && (!latest || found->second > *latest)) latest = found->second;
  };
  consider(item.id);
  std::ranges::for_each(item.names, consider);
  return latest;
}

void record_uses(Index& index, const std::string& source, const std::vector<Item>& items,
                 const std::map<std::string, TimePoint>& reported, TimePoint now) {
  auto stored = index.uses(source);
  for (const Item& item : items) {
    const TimePoint last = std::max(item.last_used, reported_use(item, reported).value_or(TimePoint{}));
    const auto known = stored.extract(item.id);
    if (!known) {
      index.save_use(source, item.id, {last == TimePoint{} ? now : last, 1});
    } else if (const UseRecord before = known.mapped(); last > before.last) {
      index.save_use(source, item.id, {last, before.count + (last - before.last >= kOneUse ? 1 : 0)});
    }
  }
  for (const auto& [gone, use] : stored) index.forget_use(source, gone);
}

void recall_uses(Index& index, const std::string& source, std::vector<Item>& items) {
  const auto stored = index.uses(source);
  for (Item& item : items) {
    const auto known = stored.find(item.id);
    if (known == stored.end()) continue;
    item.last_used = std::max(item.last_used, known->second.last);
    item.uses = std::max(item.uses, known->second.count);
  }
}

void carry_uses_to_parents(std::vector<Item>& items) {
  // Newest first, so that each item is raised at most once.
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t item) { return items[item].last_used; });
  while (!order.empty()) {
    const Item& child = items[order.back()];
    order.pop_back();
    for (const std::size_t parent : child.parents) {
      if (items[parent].last_used >= child.last_used) continue;
      items[parent].last_used = child.last_used;
      order.push_back(parent);
    }
  }
}

}  // namespace headroom
