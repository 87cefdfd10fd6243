#include "core/sources/cache/source.h"

#include "store/cache/collect.h"

namespace headroom {
namespace {

constexpr std::string_view kOwner = "cache";
/// How long a prune waits for an import or a repair to end.
constexpr Duration kPatience = std::chrono::seconds{20};

Item item_of(const CacheTag& tag) {
  Item item{.kind = ItemKind::cache_tag,
            .id = tag.name,
            .names = {tag.name},
            .layers = tag.files,
            .last_used = tag.last_used,
            .restore = Restore::rebuild};
  if (tag.in_grace)
    item.hold = in_use("pushed or pulled within the cache's grace, so a build may still need its layers");
  return item;
}

}  // namespace

const SourceKind kCacheKind{"cache", SourceKind::Role::blobs};

std::shared_ptr<Source> find_cache(const CacheConfig& config, const Path& state_folder) {
  const Path folder = config.folder(state_folder);
  std::error_code ignored;
  return std::filesystem::exists(folder / "format", ignored) ? std::make_shared<CacheSource>(folder, config.graces)
                                                             : nullptr;
}

Survey CacheSource::survey(Purpose /*purpose*/) {
  Holdings holdings = survey_holdings(cache_);
  Survey survey{.listing = {.roots = {folder_}}, .problem = holdings.problem};
  std::vector<bool> tagged(holdings.files.size());
  tags_.clear();
  for (CacheTag& tag : holdings.tags) {
    for (const std::size_t file : tag.files) tagged[file] = true;
    survey.listing.items.push_back(item_of(tag));
    tags_[tag.name] = std::move(tag);
  }

  Item garbage{.kind = ItemKind::unreachable_blobs, .id = folder_, .names = {folder_}, .restore = Restore::unneeded};
  for (std::size_t i = 0; i < holdings.files.size(); ++i) {
    const CacheFile& file = holdings.files[i];
    survey.listing.layers.push_back({.root = folder_,
                                     .path = file.path,
                                     .owner = std::string{kOwner},
                                     .stamp = std::to_string(file.size.count),
                                     .held = file.held});
    if (!tagged[i] && !file.held) garbage.layers.push_back(i);
  }
  if (!garbage.layers.empty()) survey.listing.items.push_back(std::move(garbage));
  survey.listing.layers.push_back({.root = folder_,
                                   .except = {"pending", "whole", "recipes", "packs"},
                                   .owner = std::string{kOwner},
                                   .held = true});
  return survey;
}

std::vector<Removal> CacheSource::remove_all(const std::vector<const Item*>& items) {
  const cache::File lock = cache_.parts().root.lock_packs(kPatience, stop_);
  std::vector<Removal> removals;
  for (const Item* item : items) {
    const auto tag = tags_.find(item->id);
    const bool gone = tag == tags_.end() || evict(cache_, tag->second);
    removals.push_back(gone ? Removal{} : Removal{"it has been used since the plan was made"});
  }
  collected_ += cache::collect(cache_.parts(), cache::Compaction::routine, stop_);
  return removals;
}

}  // namespace headroom
