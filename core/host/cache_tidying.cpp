#include "core/host/cache_tidying.h"

#include <fmt/core.h>

#include <thread>

#include "base/text.h"
#include "store/cache/collect.h"
#include "store/cache/deduplicate.h"
#include "store/cache/holdings.h"

namespace headroom {
namespace {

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
