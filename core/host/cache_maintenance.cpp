#include "core/host/cache_maintenance.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/text.h"
#include "core/eviction/executor.h"
#include "core/sources/cache/source.h"
#include "store/cache/collect.h"
#include "store/cache/deduplicate.h"
#include "store/cache/holdings.h"
#include "store/disk.h"

namespace headroom {
namespace {

/// Going well below the limit makes trimming rare.
constexpr double kTrimmedShare = 0.9;
/// Compaction frees more than whole files, by an amount that only trying tells. So each round takes few tags.
constexpr std::size_t kLeastRounds = 16;

/// As a scan would find it, but without the index.
Inventory inventory_of(CacheSource& source) {
  Survey survey = source.survey(Purpose::decide);
  Inventory inventory{
      wall_time(), {{filesystem_at(source.name())}}, {{&kCacheKind, source.name(), {}, survey.problem}}};
  for (Layer& layer : survey.listing.layers) {
    Space size;
    if (layer.group) {
      for (const std::string& path : layer.group->paths) size.bytes += cache::size_on_disk(Path{layer.root} / path);
    }
    inventory.layers.push_back({std::move(layer), 0, 0, size});
  }
  for (Item& item : survey.listing.items) inventory.items.push_back({std::move(item)});
  return inventory;
}

/// Uploads under way cost no tag its place: they may never be finished, and a finished one is deduplicated.
Bytes size_without_uploads(Cache& cache) {
  const cache::CacheFolder& root = cache.parts().root;
  return cache::size_on_disk(root.path()) - cache::size_on_disk(root.uploads());
}

Collection remove_dead_uploads(Cache& cache) {
  Collection removed;
  for (const cache::UploadFile& upload : cache.parts().uploads.all()) {
    if (!cache.parts().uploads.expire(upload.name, cache::kDeadAfter)) continue;
    ++removed.uploads;
    removed.freed += upload.size;
  }
  return removed;
}

/// The next few removals towards freeing `wanted`.
PrunePlan plan_round(const Inventory& inventory, KeepRules rules, Bytes wanted) {
  const auto latest = std::ranges::max_element(inventory.items, {}, [](const Item& item) {
    return std::pair{item.kind == ItemKind::cache_tag, item.last_used};
  });
  rules.needed = {static_cast<std::size_t>(latest - inventory.items.begin())};
  for (std::size_t i = 0; i < inventory.items.size(); ++i) {
    if (inventory.items[i].kind != ItemKind::cache_tag) rules.needed.insert(i);  // It has just outlasted a collection.
  }
  PrunePlan plan = plan_prune(inventory, Usage{inventory}, find_holds(inventory, rules), {{{wanted}}});
  std::size_t end = std::min(plan.steps.size(), inventory.items.size() / kLeastRounds + 1);
  while (end < plan.steps.size() && plan.steps[end].group == plan.steps[end - 1].group) ++end;
  plan.steps.resize(end);
  return plan;
}

void deduplicate_all(Cache::Parts& parts, Tidying& tidying, const Progress& progress) {
  const std::vector<Digest> pending = cache::pending_blobs(parts);
  double done = 0;
  const cache::Pace pace{std::thread::hardware_concurrency(), [&](double share) {
                           progress("Deduplicating", (done + share) / static_cast<double>(pending.size()));
                           return true;
                         }};
  try {
    for (const Digest& digest : pending) {
      if (cache::settle(parts, digest, pace) == cache::Outcome::deduplicated) ++tidying.deduplicated;
      ++done;
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disk_full) throw;
    tidying.collection.warnings.push_back(error.describe());
  }
}

std::vector<CacheName> meant_by(Cache& cache, const std::vector<CacheTag>& tags, const std::string& pattern) {
  std::vector<CacheName> names;
  if (pattern.find_first_of("*?[") == std::string::npos) {
    const CacheName name = CacheName::parse(pattern);
    const std::optional<Digest> digest = Digest::parse(name.version);
    const cache::Repository repository{cache.parts().root, name.repository};
    if (digest ? repository.has(cache::Link::manifest, *digest)
               : cache::status_of(repository.tag_path(name.version)).has_value()) {
      names.push_back(name);
    }
  } else {
    for (const CacheTag& tag : tags) {
      if (matches_pattern(pattern, tag.name)) names.push_back({tag.repository, tag.tag});
    }
  }
  if (!names.empty()) return names;
  throw Error{ErrorKind::failed, fmt::format("the cache has no {}", pattern),
              Hint{"nothing was removed; see headroom cache ls"}};
}

}  // namespace

Bytes cache_limit(const CacheConfig& config, const Path& folder) {
  return config.limit.of(filesystem_at(folder).size.bytes);
}

Trimming keep_cache_limit(Cache& cache, const Config& config, const Path& state_folder, const std::stop_token& stop) {
  const Path folder = config.cache.folder(state_folder);
  const Bytes limit = cache_limit(config.cache, folder);
  Trimming trimming;
  if (cache::size_on_disk(folder) <= limit) return trimming;
  trimming.collection = remove_dead_uploads(cache);
  if (size_without_uploads(cache) <= limit) return trimming;
  trimming.collection += cache.collect(stop);
  const auto source = std::make_shared<CacheSource>(config, state_folder, stop);
  for (bool goes_on = true; goes_on && !stop.stop_requested();) {
    const Inventory inventory = inventory_of(*source);
    const Bytes wanted = size_without_uploads(cache) - limit.scaled(kTrimmedShare);
    const PrunePlan plan = plan_round(inventory, read_keep_rules(config, state_folder), wanted);
    const Execution done = execute(plan, inventory, {config, state_folder, {source}}, stop);
    for (const RemovalRecord& removal : done.removed) trimming.tags.push_back(removal.name);
    for (const RemovalRecord& left : done.left)
      trimming.collection.warnings.push_back(fmt::format("{} stays: {}", left.name, left.reason));
    goes_on = !done.removed.empty();
  }
  trimming.collection += source->collected();

  if (const Bytes size = size_without_uploads(cache); size > limit) {
    trimming.collection.warnings.push_back(
        fmt::format("the cache takes {}, more than its limit of {}, as the rest is pinned or was used lately; raise "
                    "limit in [cache]",
                    to_string(size), to_string(limit)));
  }
  return trimming;
}

Tidying tidy_cache(Cache& cache, const Config& config, const Path& state_folder, const Progress& progress) {
  Tidying tidying;
  Cache::Parts& parts = cache.parts();
  if (!parts.root.exists()) return tidying;
  const Bytes before = cache::size_on_disk(parts.root.path());
  {
    const cache::File lock = parts.root.lock_packs();
    if (!cache::pending_blobs(parts).empty()) {
      // First, so that there is room, and no time goes into blobs that nothing needs.
      tidying.collection += cache::collect(parts, cache::Compaction::routine, {});
      deduplicate_all(parts, tidying, progress);
    }
    tidying.collection += cache::collect(parts, cache::Compaction::thorough, {});
  }
  const Trimming trimming = keep_cache_limit(cache, config, state_folder);
  tidying.tags = trimming.tags;
  tidying.collection += trimming.collection;
  tidying.collection.freed = before - cache::size_on_disk(parts.root.path());
  return tidying;
}

std::vector<std::string> remove_from_cache(Cache& cache, const std::vector<std::string>& patterns) {
  const std::vector<CacheTag> tags = list_tags(cache);
  std::vector<CacheName> names;
  for (const std::string& pattern : patterns)
    std::ranges::copy(meant_by(cache, tags, pattern), std::back_inserter(names));
  std::vector<std::string> removed;
  for (const CacheName& name : names) {
    const std::optional<Digest> digest = Digest::parse(name.version);
    if (digest ? cache.remove_manifest(name.repository, *digest) : cache.remove_tag(name.repository, name.version)) {
      removed.push_back(name.string());
    }
  }
  return removed;
}

}  // namespace headroom
