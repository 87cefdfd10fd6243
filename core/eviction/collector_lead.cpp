#include "core/eviction/collector_lead.h"

#include <algorithm>

namespace headroom {
namespace {

std::optional<Lead> lead_over(const Collector& rule, Bytes cache, const Filesystem& disk) {
  // With no other limit, the reserve is the limit.
  const Bytes most = rule.max_used == Bytes{} && rule.min_free == Bytes{} ? rule.reserved : rule.max_used;
  const Bytes disk_margin = disk.size.bytes.scaled(kLeadMargin);
  const auto margin_for = [&](Bytes limit) { return std::min(disk_margin, limit.scaled(2 * kLeadMargin)); };
  if (most > Bytes{}) {
    const Bytes limit = std::max(most, rule.reserved);
    const Bytes margin = margin_for(limit);
    if (cache + margin > limit) return Lead{cache + margin * 2 - limit};
  }
  const Bytes free = disk.size.bytes - disk.used.bytes;  // Root's reserve counts, as the builder is root.
  const Bytes reserve_margin = margin_for(rule.reserved);
  if (rule.min_free == Bytes{} || free >= rule.min_free + disk_margin || cache + reserve_margin <= rule.reserved)
    return std::nullopt;
  const Bytes to_room = rule.min_free + disk_margin * 2 - free;
  return Lead{std::min(to_room, cache + reserve_margin * 2 - rule.reserved), to_room};
}

}  // namespace

std::vector<CollectedCache> collected_caches(const Inventory& inventory) {
  std::vector<CollectedCache> caches;
  for (std::size_t i = 0; i < inventory.sources.size(); ++i) {
    const Inventory::SourceFacts& source = inventory.sources[i];
    if (!source.engine || source.engine->collectors.empty() || source.problem) continue;
    std::vector<bool> counted(inventory.layers.size());
    Bytes size;
    for (const Inventory::ItemFacts& item : inventory.items) {
      if (item.source != i || item.kind != ItemKind::build_cache) continue;
      for (const std::size_t position : item.layers) {
        const Inventory::LayerFacts& layer = inventory.layers[position];
        if (layer.owner == "images" || counted[position]) continue;
        counted[position] = true;
        size += layer.size.bytes;
      }
    }
    caches.push_back({source.name, source.engine->collectors, filesystem_at(source.engine->snapshots), size});
  }
  return caches;
}

std::optional<Lead> lead_to_regain(const CollectedCache& cache, const Filesystem& now) {
  std::optional<Lead> largest;
  for (const Collector& rule : cache.rules) {
    const std::optional<Lead> lead = lead_over(rule, cache.size + (now.used.bytes - cache.filesystem.used.bytes), now);
    if (lead && (!largest || lead->of_its_cache > largest->of_its_cache)) largest = lead;
  }
  return largest;
}

}  // namespace headroom
