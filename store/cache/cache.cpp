#include "store/cache/cache.h"

#include <algorithm>

#include "oci/reference.h"
#include "store/cache/collect.h"
#include "store/cache/deduplicate.h"
#include "store/cache/hits.h"
#include "store/cache/manifests.h"

namespace headroom {

using cache::File;
using cache::Form;
using cache::Link;
using cache::LockMode;
using cache::Repository;

Collection& Collection::operator+=(const Collection& later) {
  blobs += later.blobs;
  uploads += later.uploads;
  spared = std::max(spared, later.spared);  // Both count the same blobs.
  freed += later.freed;
  for (const std::string& warning : later.warnings) {
    if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
  }
  return *this;
}

Cache::Cache(Path folder, Graces graces) : parts_{std::make_unique<Parts>(std::move(folder), graces)} {}

Cache::~Cache() = default;

std::optional<Bytes> Cache::confirm_blob(std::string_view repository, const Digest& digest) {
  const Repository names{parts_->root, repository};
  if (!parts_->root.exists()) return std::nullopt;
  const File lock = parts_->root.lock_names(LockMode::shared);
  if (!names.touch(Link::blob, digest) || is_known_damaged(digest)) return std::nullopt;
  return cache::unless_damaged([&] { return parts_->blobs.size(digest); });
}

bool Cache::is_known_damaged(const Digest& digest) { return parts_->blobs.is_known_damaged(digest); }

std::unique_ptr<BlobReader> Cache::open_blob(std::string_view repository, const Digest& digest) {
  const Repository names{parts_->root, repository};
  return parts_->root.exists() && names.has(Link::blob, digest) ? parts_->blobs.open(digest) : nullptr;
}

bool Cache::mount_blob(std::string_view repository, const Digest& digest, std::string_view from) {
  const Repository target{parts_->root, repository};
  const Repository source{parts_->root, from};
  if (!parts_->root.exists()) return false;
  const File lock = parts_->root.lock_names(LockMode::shared);
  if (!source.has(Link::blob, digest) || !parts_->blobs.form(digest) || is_known_damaged(digest)) return false;
  target.add(Link::blob, digest, wall_time());
  return true;
}

bool Cache::remove_blob(std::string_view repository, const Digest& digest) {
  const Repository names{parts_->root, repository};
  if (!parts_->root.exists()) return false;
  const File lock = parts_->root.lock_names(LockMode::exclusive);
  return names.remove(Link::blob, digest);
}

std::unique_ptr<Upload> Cache::begin_upload(std::string_view repository) {
  return parts_->uploads.begin({parts_->root, repository});
}

std::unique_ptr<Upload> Cache::resume_upload(std::string_view repository, std::string_view id) {
  return parts_->uploads.resume({parts_->root, repository}, id);
}

std::optional<Digest> Cache::put_manifest(std::string_view repository, const StoredManifest& manifest,
                                          std::string_view tag, Completeness completeness) {
  return cache::put_manifest(*parts_, {parts_->root, repository}, manifest, tag,
                             completeness == Completeness::required ? cache::Origin::push : cache::Origin::mirror);
}

std::optional<StoredManifest> Cache::manifest(std::string_view repository, std::string_view version, Reading reading) {
  const Repository names{parts_->root, repository};
  const Path tag = names.tag_path(version);
  if (!parts_->root.exists()) return std::nullopt;
  const File lock = parts_->root.lock_names(LockMode::shared);
  const std::optional<Digest> digest = is_tag(version) ? names.resolve(version) : Digest::parse(version);
  if (!digest) return std::nullopt;
  if (reading == Reading::pull) names.touch(Link::manifest, *digest);
  cache::set_modified(tag, wall_time());
  return cache::find_manifest(*parts_, names, *digest);
}

bool Cache::remove_manifest(std::string_view repository, const Digest& digest) {
  const Repository names{parts_->root, repository};
  if (!parts_->root.exists()) return false;
  const File lock = parts_->root.lock_names(LockMode::exclusive);
  return cache::remove_manifest(names, digest);
}

bool Cache::remove_tag(std::string_view repository, std::string_view tag) {
  const Repository names{parts_->root, repository};
  if (!parts_->root.exists()) return false;
  const File lock = parts_->root.lock_names(LockMode::exclusive);
  return names.remove_tag(tag);
}

std::vector<std::string> Cache::repositories() {
  std::vector<std::string> names;
  for (const Repository& repository : Repository::all(parts_->root)) names.push_back(repository.name());
  return names;
}

std::optional<std::vector<std::string>> Cache::tags(std::string_view repository) {
  const Repository names{parts_->root, repository};
  if (!parts_->root.exists() || !names.exists()) return std::nullopt;
  std::vector<std::string> tags = names.tags();
  std::erase_if(tags, [](const std::string& tag) { return !is_tag(tag); });
  return tags;
}

std::vector<Descriptor> Cache::referrers(std::string_view repository, const Digest& subject) {
  const Repository names{parts_->root, repository};
  if (!parts_->root.exists()) return {};
  const File lock = parts_->root.lock_names(LockMode::shared);
  return cache::find_referrers(*parts_, names, subject);
}

bool Cache::deduplicate_next(const std::stop_token& stop, std::size_t threads) {
  const cache::CacheFolder& root = parts_->root;
  if (!root.exists() || cache::digests_in(root.pending()).empty()) return false;
  const std::optional<File> lock = root.try_lock_packs();
  const std::vector<Digest> pending = lock ? cache::pending_blobs(*parts_) : std::vector<Digest>{};
  const cache::Pace pace{threads, [&](double) { return !stop.stop_requested() && !root.packs_are_awaited(); }};
  return !pending.empty() && cache::settle(*parts_, pending.front(), pace) != cache::Outcome::given_up;
}

Collection Cache::collect(const std::stop_token& stop) {
  if (!parts_->root.exists()) return {};
  const File lock = parts_->root.lock_packs(std::chrono::hours{1}, stop);
  return cache::collect(*parts_, cache::Compaction::routine, stop);
}

CacheStats Cache::stats() {
  if (!parts_->root.exists()) return {};
  CacheStats stats{.stored = cache::size_on_disk(parts_->root.path())};
  for (const Repository& repository : Repository::all(parts_->root)) stats.tags += repository.tags().size();
  for (const auto& [digest, file] : parts_->blobs.files()) {
    ++stats.blobs;
    stats.deduplicated += file.form == Form::recipe ? 1 : 0;
    stats.pending += file.form == Form::pending ? 1 : 0;
    stats.logical += file.form == Form::recipe ? parts_->blobs.size_if_sound(digest) : file.length;
  }
  for (const cache::UploadFile& upload : parts_->uploads.all()) {
    ++stats.uploads;
    stats.dead_uploads += upload.is_dead() ? 1 : 0;
    stats.uploading += upload.size;
  }
  stats.hits = cache::read_hits(parts_->root);
  return stats;
}

}  // namespace headroom
