#include "core/sources/cache/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/sources/layer_folder.h"
#include "store/cache/collect.h"

namespace headroom {
namespace {

constexpr std::string_view kOwner = "cache";
/// How long a prune waits for an import or a repair to end.
constexpr Duration kPatience = std::chrono::seconds{20};
/// Files that no tag keeps are grouped by when they came, so that a push has only the latest group measured again.
constexpr Duration kGroupedWithin = std::chrono::minutes{2};
/// Begins the path of an upload, which is also its id.
constexpr std::string_view kUploads = "uploads/";

Item item_of(const CacheTag& tag) {
  Item item{.kind = ItemKind::cache_tag,
            .id = tag.name,
            .names = {tag.name},
            .last_used = tag.last_used,
            .restore = tag.mirrored ? Restore::pull : Restore::rebuild};
  if (tag.in_grace)
    item.hold = in_use("pushed or pulled within the cache's grace, so a build may still need its layers");
  return item;
}

/// What decides when a file comes free.
struct Fate {
  std::vector<std::size_t> tags;
  bool held = false;
  std::int64_t period = 0;

  auto operator<=>(const Fate&) const = default;
};

std::map<Fate, std::vector<CacheFile*>> by_fate(Holdings& holdings) {
  std::vector<Fate> fates(holdings.files.size());
  for (std::size_t tag = 0; tag < holdings.tags.size(); ++tag) {
    for (const std::size_t file : holdings.tags[tag].files) fates[file].tags.push_back(tag);
  }
  std::map<Fate, std::vector<CacheFile*>> groups;
  for (std::size_t i = 0; i < fates.size(); ++i) {
    fates[i].held = holdings.files[i].held;
    if (fates[i].tags.empty()) fates[i].period = holdings.files[i].written.time_since_epoch() / kGroupedWithin;
    groups[std::move(fates[i])].push_back(&holdings.files[i]);
  }
  return groups;
}

Layer layer_of(const Path& folder, const std::vector<CacheFile*>& files, bool held) {
  auto group = std::make_shared<FileGroup>();
  Bytes size;
  std::size_t names = 0;
  for (CacheFile* file : files) {
    size += file->size;
    names += std::hash<std::string>{}(file->path);
    group->paths.push_back(std::move(file->path));
    if (file->copy) group->copies.push_back(std::move(*file->copy));
  }
  Layer layer{.root = folder,
              .path = group->paths.front(),
              .owner = std::string{kOwner},
              .stamp = fmt::format("{} {:x}", size.count, names),
              .held = held};
  layer.group = std::move(group);
  return layer;
}

}  // namespace

const SourceKind kCacheKind{"cache", SourceKind::Role::blobs};

std::shared_ptr<Source> find_cache(const Config& config, const Path& state_folder) {
  std::error_code ignored;
  if (!std::filesystem::exists(config.cache.folder(state_folder) / "format", ignored)) return nullptr;
  return std::make_shared<CacheSource>(config, state_folder);
}

CacheSource::CacheSource(const Config& config, const Path& state_folder, std::stop_token stop)
    : folder_{config.cache.folder(state_folder)}, cache_{folder_, config.cache.graces}, stop_{std::move(stop)} {
  if (config.http) mirrors_ = config.http->mirrors;
}

bool CacheSource::is_mirrored(const std::string& repository) const {
  return std::ranges::any_of(mirrors_, [&](const MirrorConfig& mirror) { return is_under(repository, mirror.prefix); });
}

Survey CacheSource::survey(Purpose /*purpose*/) {
  Holdings holdings = survey_holdings(cache_, std::bind_front(&CacheSource::is_mirrored, this));
  Survey survey{.listing = {.roots = {folder_}}, .problem = holdings.problem};
  Listing& listing = survey.listing;
  for (const CacheTag& tag : holdings.tags) listing.items.push_back(item_of(tag));

  Item garbage{.kind = ItemKind::unreachable_blobs, .id = folder_, .names = {folder_}, .restore = Restore::unneeded};
  for (const auto& [fate, files] : by_fate(holdings)) {
    const std::size_t layer = add_layer(listing, layer_of(folder_, files, fate.held));
    for (const std::size_t tag : fate.tags) listing.items[tag].layers.push_back(layer);
    if (fate.tags.empty() && !fate.held) garbage.layers.push_back(layer);
  }
  if (!garbage.layers.empty()) listing.items.push_back(std::move(garbage));
  list_uploads(listing);
  add_layer(listing, {.root = folder_,
                      .except = {"pending", "whole", "recipes", "packs", "uploads"},
                      .owner = std::string{kOwner},
                      .held = true});
  tags_.clear();
  for (CacheTag& tag : holdings.tags) tags_[tag.name] = std::move(tag);
  return survey;
}

void CacheSource::list_uploads(Listing& listing) {
  for (const cache::UploadFile& upload : cache_.parts().uploads.all()) {
    const std::string path = std::string{kUploads} + upload.name;
    const bool dead = upload.is_dead();
    const std::size_t layer = add_layer(listing, {.root = folder_,
                                                  .path = path,
                                                  .owner = std::string{kOwner},
                                                  .stamp = std::to_string(upload.size.count),
                                                  .held = !dead});
    if (!dead) continue;
    listing.items.push_back({.kind = ItemKind::unreachable_blobs,
                             .id = path,
                             .description = fmt::format("dead upload {:.12}", upload.name),
                             .layers = {layer},
                             .last_used = upload.last_added,
                             .restore = Restore::unneeded});
  }
}

std::vector<Removal> CacheSource::remove_all(const std::vector<const Item*>& items) {
  const cache::File lock = cache_.parts().root.lock_packs(kPatience, stop_);
  std::vector<Removal> removals;
  for (const Item* item : items) {
    bool gone = true;
    if (const auto tag = tags_.find(item->id); tag != tags_.end()) {
      gone = evict(cache_, tag->second);
    } else if (item->id.starts_with(kUploads)) {
      gone = cache_.parts().uploads.expire(item->id.substr(kUploads.size()), cache::kDeadAfter) ||
             !cache::status_of(folder_ / item->id);
    }
    removals.push_back(gone ? Removal{} : Removal{"it has been used since the plan was made"});
  }
  collected_ += cache::collect(cache_.parts(), cache::Compaction::routine, stop_);
  return removals;
}

}  // namespace headroom
