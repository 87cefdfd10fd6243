#include "core/eviction/collector_lead.h"

#include <algorithm>

namespace headroom {
namespace {

/// headroom starts this part of the disk earlier than a collector, or twice this part of a small cache's limit, and
/// frees as much again.
constexpr double kMargin = 0.05;

std::optional<Lead> lead_over(const Collector& rule, Bytes cache, const Filesystem& disk) {
  // With no other limit, the reserve is the limit.
  const Bytes most = rule.max_used == Bytes{} && rule.min_free == Bytes{} ? rule.reserved : rule.max_used;
  const Bytes disk_margin = disk.size.bytes.scaled(kMargin);
  const auto margin_for = [&](Bytes limit) { return std::min(disk_margin, limit.scaled(2 * kMargin)); };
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
    Filesystems found;
    found.add(source.engine->snapshots);
    caches.push_back({source.name, source.engine->collectors, found.all().front(), size});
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

PruneReport prune_ahead_of_collector(Host& host, const CollectedCache& cache, bool dry_run,
                                     const std::stop_token& stop) {
  Filesystem now = cache.filesystem;
  now.refresh();
  const std::optional<Lead> lead = lead_to_regain(cache, now);
  if (!lead) return {};
  // All or nothing: a prune that falls short would empty the cache, and the collector would still act.
  const auto free = [&](Bytes amount, const std::string& only_cache_of) {
    const Space wanted{now.available.bytes + amount};
    const auto room = [&](const Filesystem& filesystem) {
      return filesystem.id == now.id ? Room{wanted, Space{}} : Room{};
    };
    return prune(host, {.room = room, .dry_run = dry_run, .only_cache_of = only_cache_of}, stop);
  };
  PruneReport report;
  if (!lead->of_anything || lead->of_its_cache < *lead->of_anything) report = free(lead->of_its_cache, cache.source);
  if (!lead->of_anything) return report;
  // With the whole margin, or else with just enough.
  for (const Bytes less : {Bytes{}, now.size.bytes.scaled(1.5 * kMargin)}) {
    if (report.removed.empty() && *lead->of_anything > less) report = free(*lead->of_anything - less, {});
  }
  return report;
}

}  // namespace headroom
