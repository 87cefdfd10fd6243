#include "core/host/cache_limit.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/sources/cache/source.h"
#include "model/naming.h"
#include "store/disk.h"
#include "store/state/ledger.h"
#include "store/state/pin_copy.h"

namespace headroom {
namespace {

/// Going well below the limit makes trimming rare.
constexpr double kTrimmedShare = 0.9;
/// Compaction frees more than whole files, by an amount that only trying tells. So each round takes few tags.
constexpr std::size_t kLeastRounds = 16;

std::vector<std::string> read_pins(const Path& state_folder) {
  const Path file = state_folder / Ledger::kFileName;
  std::vector<std::string> pins = cache::status_of(file) ? Ledger{file}.pins() : std::vector<std::string>{};
  PinCopy{state_folder}.check(pins);
  return pins;
}

/// The tags to remove next.
std::vector<CacheTag> choose(Holdings holdings, Bytes wanted, TimePoint used_before,
                             const std::vector<std::string>& pins) {
  std::vector<std::size_t> holders(holdings.files.size());
  for (const CacheTag& tag : holdings.tags) {
    for (const std::size_t file : tag.files) ++holders[file];
  }
  std::ranges::stable_sort(holdings.tags, {}, &CacheTag::last_used);
  if (!holdings.tags.empty()) holdings.tags.pop_back();

  std::vector<CacheTag> chosen;
  Bytes freed;
  for (const CacheTag& tag : holdings.tags) {
    if (freed >= wanted || chosen.size() > holdings.tags.size() / kLeastRounds) break;
    const auto pins_it = [item = item_of(tag)](const std::string& pin) { return names_item(pin, item); };
    if (tag.in_grace || tag.last_used > used_before || std::ranges::any_of(pins, pins_it)) continue;
    for (const std::size_t file : tag.files) {
      if (--holders[file] == 0 && !holdings.files[file].held) freed += holdings.files[file].size;
    }
    chosen.push_back(tag);
  }
  return chosen;
}

}  // namespace

Bytes cache_limit(const CacheConfig& config, const Path& folder) {
  Path existing = folder;
  while (!cache::status_of(existing) && existing.has_relative_path()) existing = existing.parent_path();
  return config.limit.of(Bytes{std::filesystem::space(existing).capacity});
}

Trimming trim_cache(Cache& cache, const Config& config, const Path& state_folder, const std::stop_token& stop) {
  const Path folder = config.cache.folder(state_folder);
  const Bytes limit = cache_limit(config.cache, folder);
  Trimming trimming;
  if (cache::size_on_disk(folder) <= limit) return trimming;
  std::vector<CacheTag> chosen;
  do {
    for (const CacheTag& tag : chosen) {
      if (evict(cache, tag)) trimming.tags.push_back(tag.name);
    }
    trimming.collection += cache.collect(stop);
    const Bytes wanted = cache::size_on_disk(folder) - limit.scaled(kTrimmedShare);
    Holdings holdings = survey_holdings(cache);
    if (holdings.problem) break;  // Collection has warned of it, and would free nothing.
    chosen = choose(std::move(holdings), wanted, wall_time() - config.min_age, read_pins(state_folder));
  } while (!chosen.empty() && !stop.stop_requested());

  if (const Bytes size = cache::size_on_disk(folder); size > limit) {
    trimming.collection.warnings.push_back(
        fmt::format("the cache takes {}, more than its limit of {}, as the rest is pinned or was used lately; raise "
                    "limit in [cache]",
                    to_string(size), to_string(limit)));
  }
  return trimming;
}

}  // namespace headroom
