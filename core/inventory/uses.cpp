#include "core/inventory/uses.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "model/naming.h"
#include "oci/digest.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

/// The time in which a use loses half of its weight.
constexpr Duration kHalfLife = 14 * 24h;
/// Uses closer than this, such as the jobs of one pipeline, count in part: they say less about tomorrow.
constexpr Duration kSeparateUse = 2h;
constexpr Duration kLongestGone = 60 * 24h;

/// Its tag or path, which can move to another item.
std::string own_name(const Item& item) {
  const auto found =
      std::ranges::find_if(item.names, [](const std::string& name) { return name.find('@') == std::string::npos; });
  return found == item.names.end() ? std::string{} : *found;
}

/// A rebuilt cache record has a new id, and is known again by its step and those before it.
std::string lineage(const std::vector<Item>& items, const Item& last) {
  constexpr int kMostSteps = 64;
  Hasher hasher;
  const Item* step = &last;
  for (int count = 0; step != nullptr && count < kMostSteps; ++count) {
    hasher.add(step->description + "\n");
    step = step->parents.empty() ? nullptr : &items[step->parents.front()];
  }
  return kStepMark + std::string{hasher.finish().hex().substr(0, 16)};
}

bool is_step(const Item& item) { return item.kind == ItemKind::build_cache; }

/// Whether the use of some layers can be one of this item.
bool may_be_meant(const Item& item, const Listing& listing, const std::map<std::string, TimePoint>& reported) {
  bool unpacked = false;
  for (const std::size_t layer : item.layers) {
    if (listing.layers[layer].form != LayerForm::snapshot) continue;
    if (!reported.contains(listing.layers[layer].content)) return false;
    unpacked = true;
  }
  return !item.debris && (unpacked || is_step(item));
}

}  // namespace

double faded(double recent_uses, Duration time) {
  return recent_uses * std::exp2(-std::max(to_seconds(time), 0.0) / to_seconds(kHalfLife));
}

UseMemory::UseMemory(UseRecords records) : records_{std::move(records)} {
  for (const auto& [id, record] : records_) offer_as_forerunner(id);
}

void UseMemory::offer_as_forerunner(const std::string& id) {
  const UseRecord& record = records_.at(id);
  if (record.name.empty() || (record.name.starts_with(kStepMark) && !record.gone)) return;
  std::string& best = forerunners_[record.name];
  const auto other = records_.find(best);
  if (other == records_.end() || other->second.last <= record.last) best = id;
}

UseRecord UseMemory::inherit(const Item& item, const std::string& name) {
  UseRecord record{item.last_used, 1, 1};
  const auto id = forerunners_.find(name);
  const auto forerunner = id == forerunners_.end() ? records_.end() : records_.find(id->second);
  if (forerunner == records_.end() || forerunner->second.name != name) return record;
  // A new version is no reuse: a tag that is pulled anew for every job never counts for more than one use.
  record.count = forerunner->second.count;
  record.recent = 1 + faded(forerunner->second.recent - 1, item.last_used - forerunner->second.last);
  if (forerunner->second.gone) {
    changed_.insert(forerunner->first);
    records_.erase(forerunner);
  }
  forerunners_.erase(id);
  return record;
}

bool UseMemory::observe(const Item& item, const std::string& name) {
  const auto known = records_.find(item.id);
  bool used = known == records_.end();
  UseRecord record = used ? inherit(item, name) : known->second;
  if (const Duration gap = item.last_used - record.last; gap > Duration{}) {
    used = gap >= kOneUse;
    record.last = item.last_used;
    record.count += used ? 1 : 0;
    record.recent = faded(record.recent, gap) + std::min(to_seconds(gap) / to_seconds(kSeparateUse), 1.0);
  }
  // What the source has counted between two scans.
  record.recent += static_cast<double>(excess(item.uses, record.count));
  record.count = std::max(record.count, item.uses);
  if (used || !name.empty()) record.name = name;
  record.gone = false;
  if (known != records_.end() && record == known->second) return false;
  records_[item.id] = std::move(record);
  changed_.insert(item.id);
  offer_as_forerunner(item.id);
  return used;
}

void UseMemory::mark_gone(const std::string& id) {
  if (std::exchange(records_.at(id).gone, true)) return;
  changed_.insert(id);
  offer_as_forerunner(id);
}

void UseMemory::forget_old(TimePoint now) {
  std::vector<std::pair<TimePoint, const std::string*>> gone;
  for (const auto& [id, record] : records_) {
    if (record.gone) gone.emplace_back(record.last, &id);
  }
  std::ranges::sort(gone, std::greater{});
  for (std::size_t i = 0; i < gone.size(); ++i) {
    if (i >= kMostGone || now - gone[i].first > kLongestGone) records_.erase(*changed_.insert(*gone[i].second).first);
  }
}

void UseMemory::recall(Item& item) const {
  const auto known = records_.find(item.id);
  if (known == records_.end()) return;
  const UseRecord& record = known->second;
  item.last_used = std::max(item.last_used, record.last);
  item.uses = std::max(item.uses, record.count);
  item.recent_uses = record.recent;
  item.superseded = !is_step(item) && !record.name.empty() && own_name(item).empty();
}

void mark_superseded_steps(std::vector<Inventory::ItemFacts>& items) {
  // One that was reused more often is more likely another project's, whose step reads the same.
  constexpr std::uint64_t kMostUses = 2;
  std::map<std::pair<std::size_t, std::string_view>, std::vector<Item*>> siblings;
  for (Item& item : items) {
    if (is_step(item) && !item.parents.empty()) siblings[{item.parents.front(), item.description}].push_back(&item);
  }
  for (const auto& [key, steps] : siblings) {
    const Item* newest = std::ranges::max(steps, {}, &Item::arrived);
    for (Item* step : steps)
      step->superseded = step != newest && step->uses <= kMostUses && step->last_used < newest->arrived;
  }
}

void apply_reports(const std::map<std::string, TimePoint>& reported, Listing& listing) {
  if (reported.empty()) return;
  std::map<std::size_t, Item*> smallest;
  for (Item& item : listing.items) {
    item.last_used = std::max(item.last_used, reported_use(item, reported).value_or(TimePoint{}));
    if (!may_be_meant(item, listing, reported)) continue;
    for (const std::size_t layer : item.layers) {
      if (!reported.contains(listing.layers[layer].content)) continue;
      Item*& holder = smallest[layer];
      if (holder == nullptr || item.layers.size() < holder->layers.size()) holder = &item;
    }
  }
  // Upper layers first: an item that has one of them accounts for those beneath, which other items may share.
  std::vector<std::pair<std::size_t, Item*>> order{smallest.begin(), smallest.end()};
  std::ranges::stable_sort(order, std::greater{}, [](const auto& entry) { return entry.second->layers.size(); });
  for (const auto& [layer, item] : order) {
    if (!smallest.contains(layer)) continue;
    item->last_used = std::max(item->last_used, reported.at(listing.layers[layer].content));
    for (const std::size_t covered : item->layers) smallest.erase(covered);
  }
  carry_uses_to_parents(listing.items);
}

std::vector<Sighting> record_uses(Index& index, const std::string& source, std::vector<Item>& items, TimePoint now) {
  UseMemory memory{index.uses(source)};
  std::unordered_set<std::string_view> present(items.size());
  for (const Item& item : items) present.insert(item.id);
  for (const auto& [id, record] : memory.records()) {
    if (!present.contains(id)) memory.mark_gone(id);
  }

  std::vector<Sighting> uses;
  uses.reserve(items.size());
  for (Item& item : items) {
    const auto known = memory.records().find(item.id);
    const bool is_new = known == memory.records().end();
    if (item.last_used == TimePoint{} && (is_new || known->second.gone)) item.last_used = now;
    std::string name = !is_step(item) ? own_name(item) : is_new ? lineage(items, item) : known->second.name;
    const bool later = !is_new && item.last_used > known->second.last;
    const bool used = memory.observe(item, name);
    uses.push_back({used, name, later && !used});
    memory.recall(item);
  }

  if (!memory.changed().empty()) memory.forget_old(now);
  for (const std::string& id : memory.changed()) {
    if (const auto record = memory.records().find(id); record != memory.records().end()) {
      index.save_use(source, id, record->second);
    } else {
      index.forget_use(source, id);
    }
  }
  return uses;
}

void recall_uses(Index& index, const std::string& source, std::vector<Item>& items) {
  const UseMemory memory{index.uses(source)};
  for (Item& item : items) memory.recall(item);
}

}  // namespace headroom
