#include "core/eviction/replay/disk.h"

#include <fmt/core.h>

#include <algorithm>

namespace headroom {
namespace {

/// As on a real host, a step is remembered together with those before it.
std::string lineage(const Trace& trace, std::size_t last) {
  constexpr int kMostSteps = 64;
  std::size_t hash = 0;
  const Trace::Item* step = &trace.items[last];
  for (int count = 0; step != nullptr && count < kMostSteps; ++count) {
    hash = hash * 31 + std::hash<std::string>{}(step->name);
    step = step->parents.empty() ? nullptr : &trace.items[step->parents.front()];
  }
  return kStepMark + std::to_string(hash);
}

}  // namespace

SimulatedDisk::SimulatedDisk(const Trace& trace, Bytes size)
    : trace_{trace}, size_{size}, items_(trace.items.size()), layers_(trace.layers.size()) {}

void SimulatedDisk::start(const Trace::Job& job) {
  using Days = std::chrono::days;
  if (std::chrono::floor<Days>(job.time) > now_) memory_.forget_old(job.time);
  now_ = job.time;
  scratch_ = job.scratch;
  built_ = false;
  for (std::vector<std::size_t> pending = job.uses; !pending.empty();) {
    const std::size_t item = pending.back();
    pending.pop_back();
    if (items_[item].busy) continue;
    use(item);
    pending.insert(pending.end(), trace_.items[item].parents.begin(), trace_.items[item].parents.end());
  }
}

void SimulatedDisk::use(std::size_t item) {
  const Trace::Item& traced = trace_.items[item];
  if (present_.insert(item).second) bring(item);
  ItemState& state = items_[item];
  state.busy = true;
  state.last_used = now_;
  ++state.uses;
  busy_.push_back(item);
  built_ = built_ || traced.build_cache;
  if (!traced.build_cache) tags_[traced.name] = item;
  memory_.observe(listed(item), traced.build_cache && !traced.name.empty() ? lineage(trace_, item) : traced.name);
}

void SimulatedDisk::bring(std::size_t item) {
  const Trace::Item& traced = trace_.items[item];
  items_[item].uses = 0;
  items_[item].arrived = now_;
  ++items_[item].arrivals;
  for (const std::size_t parent : traced.parents) ++items_[parent].children;
  for (const std::size_t position : traced.layers) {
    const Trace::Layer& layer = trace_.layers[position];
    LayerState& state = layers_[position];
    if (!traced.build_cache && state.images++ == 0) in_images_ += layer.size;
    if (state.holders++ > 0) continue;
    used_ += layer.size;
    Effort& effort = std::exchange(state.seen, true) ? again_ : first_time_;
    effort.seconds += layer.seconds;
    effort.downloaded += layer.download;
  }
}

void SimulatedDisk::finish() {
  for (const std::size_t item : std::exchange(busy_, {})) items_[item].busy = false;
  scratch_ = {};
}

void SimulatedDisk::remove(std::size_t item) {
  const Trace::Item& traced = trace_.items[item];
  present_.erase(item);
  memory_.mark_gone(listed(item).id);
  for (const std::size_t parent : traced.parents) --items_[parent].children;
  for (const std::size_t layer : traced.layers) {
    if (!traced.build_cache && --layers_[layer].images == 0) in_images_ -= trace_.layers[layer].size;
    if (--layers_[layer].holders == 0) used_ -= trace_.layers[layer].size;
  }
}

Item SimulatedDisk::listed(std::size_t item) const {
  const Trace::Item& traced = trace_.items[item];
  Item made{.kind = ItemKind::image,
            .id = std::to_string(item),
            .last_used = items_[item].last_used,
            .restore = traced.restore,
            .arrived = items_[item].arrived};
  if (traced.build_cache) {
    made.kind = ItemKind::build_cache;
    made.id += fmt::format(".{}", items_[item].arrivals);
    made.description = traced.name;
  } else if (!traced.name.empty()) {
    // An image whose tag has moved on is known by its digest.
    made.names = {tags_.at(traced.name) == item ? traced.name : traced.name + "@digest"};
  }
  if (items_[item].busy) made.hold = in_use("used by the job");
  return made;
}

SimulatedDisk::Scan SimulatedDisk::scan() {
  Scan scan{.items = {present_.begin(), present_.end()}};
  Inventory& inventory = scan.inventory;
  inventory.time = now_;
  inventory.filesystems.emplace_back();
  inventory.sources.emplace_back();
  inventory.items.reserve(scan.items.size());

  std::unordered_map<std::size_t, std::size_t> positions;
  for (const std::size_t position : scan.items) {
    Item& item = inventory.items.emplace_back(Inventory::ItemFacts{listed(position)});
    memory_.recall(item);
    for (const std::size_t parent : trace_.items[position].parents) {
      item.parents.push_back(std::ranges::lower_bound(scan.items, parent) - scan.items.begin());
    }
    for (const std::size_t layer : trace_.items[position].layers) {
      const auto [known, added] = positions.try_emplace(layer, scan.layers.size());
      if (added) scan.layers.push_back(layer);
      item.layers.push_back(known->second);
    }
  }
  mark_superseded_steps(inventory.items);
  inventory.layers.resize(scan.layers.size());
  for (std::size_t i = 0; i < scan.layers.size(); ++i) {
    const Trace::Layer& layer = trace_.layers[scan.layers[i]];
    inventory.layers[i].size.bytes = layer.size;
    inventory.layers[i].took = std::chrono::duration_cast<Duration>(std::chrono::duration<double>{layer.seconds});
  }
  return scan;
}

}  // namespace headroom
