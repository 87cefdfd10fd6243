#include "core/sources/buildkit/cache_records.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "core/sources/bolt.h"
#include "model/naming.h"
#include "oci/digest.h"
#include "oci/reference.h"

namespace headroom {
namespace {

/// Each field of a record is a JSON object with the member "value".
Json field(const BoltBucket& record, std::string_view key) {
  const std::string_view text = record.value(key);
  return text.empty() ? Json{} : Json::parse(text, "a build cache record")["value"];
}

Item item_of(std::string_view id, const BoltBucket& record) {
  Item item{.kind = ItemKind::build_cache,
            .id = std::string{id},
            .description = field(record, "cache.description").string(),
            .last_used = from_unix_nanos(
                std::max(field(record, "cache.lastUsedAt").integer(), field(record, "cache.createdAt").integer())),
            .uses = field(record, "cache.usageCount").bytes().count,
            .restore = Restore::rebuild};
  // Contexts and cache mounts are written again and again, so their age says nothing about the time to make them.
  if (const std::string type = field(record, "cache.recordType").string(); type.empty() || type == "regular") {
    item.arrived = from_unix_nanos(field(record, "cache.createdAt").integer());
  }
  // Only a base image's layers lie in snapshots that are named by chain ID.
  if (const std::optional<Digest> chain = Digest::parse(field(record, "cache.snapshot").string())) {
    item.restore = Restore::pull;
    constexpr std::string_view kPulled = "pulled from ";
    if (!item.description.starts_with(kPulled)) {
      item.description = fmt::format("base layer {:.12}", chain->hex());
    } else if (const std::optional<Reference> base = Reference::try_parse(item.description.substr(kPulled.size()))) {
      if (!base->tag.empty()) item.aliases.push_back(base->at(base->tag).familiar());
      if (base->digest) item.aliases.push_back(base->at(*base->digest).familiar());
    }
  }
  return item;
}

std::vector<std::string> parents_of(const BoltBucket& record) {
  std::vector<std::string> ids = field(record, "cache.mergeParents").strings();
  for (const char* key : {"cache.parent", "cache.lowerDiffParent", "cache.upperDiffParent"}) {
    if (std::string id = field(record, key).string(); !id.empty()) ids.push_back(std::move(id));
  }
  return ids;
}

}  // namespace

CacheRecords::CacheRecords(const Folder& folder, std::string_view database, Listing& listing) : listing_{listing} {
  const BoltFile file{folder, database};
  const std::vector<BoltBucket::Entry> stored = file.root()["_main"].entries();
  listing.items.reserve(listing.items.size() + stored.size());
  entries_.reserve(stored.size());
  std::vector<std::pair<const BoltBucket::Entry*, std::string>> lazy;
  for (const BoltBucket::Entry& entry : stored) {
    if (std::string twin = field(entry.bucket, "cache.equalMutable").string(); !twin.empty()) {
      lazy.emplace_back(&entry, std::move(twin));
      continue;
    }
    const std::string id{entry.key};
    const std::string snapshot = field(entry.bucket, "cache.snapshot").string();
    records_.push_back({id, snapshot.empty() ? id : snapshot});
    entries_[id] = {.item = listing.items.size(),
                    .committed = field(entry.bucket, "snapshot.committed").boolean(),
                    .blob_only = field(entry.bucket, "cache.blobonly").boolean()};
    listing.items.push_back(item_of(id, entry.bucket));
  }
  for (const auto& [entry, twin] : lazy) {
    const auto found = entries_.find(twin);
    if (found == entries_.end()) continue;
    found->second.lazy_commit = entry->key;
    const Entry both = found->second;
    entries_[both.lazy_commit] = both;
    const Item commit = item_of(entry->key, entry->bucket);
    Item& item = listing.items[both.item];
    item.last_used = std::max(item.last_used, commit.last_used);
    item.uses = std::max(item.uses, commit.uses);
    if (item.arrived != TimePoint{}) item.arrived = commit.arrived;
  }
  for (const BoltBucket::Entry& entry : stored) {
    const auto child = entries_.find(std::string{entry.key});
    if (child == entries_.end()) continue;
    std::vector<std::size_t>& parents = listing.items[child->second.item].parents;
    for (const std::string& id : parents_of(entry.bucket)) {
      const auto parent = entries_.find(id);
      if (parent == entries_.end() || std::ranges::count(parents, parent->second.item) > 0) continue;
      parents.push_back(parent->second.item);
    }
  }
  carry_uses_to_parents(listing.items);
}

bool CacheRecords::hold(const std::string& id, const std::vector<std::size_t>& layers, std::optional<std::size_t> own) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return false;
  Item& item = listing_.items[found->second.item];
  item.layers.insert(item.layers.end(), layers.begin(), layers.end());
  if (!own) return true;
  reads_[*own] = std::max(reads_[*own], item.last_used);
  read_counts_[*own] = std::max(read_counts_[*own], item.uses);
  // BuildKit drops the lazy commit before it writes to the folder again.
  if (Layer& layer = listing_.layers[*own]; layer.stamp.empty()) layer.stamp = found->second.lazy_commit;
  return true;
}

bool CacheRecords::hold(const ContainerdHolder& lease) {
  if (lease.kind != ContainerdHolder::Kind::lease) return false;
  for (const std::string_view suffix : {"-view", "-variants"}) {
    if (lease.name.ends_with(suffix))
      return hold(lease.name.substr(0, lease.name.size() - suffix.size()), lease.layers, {});
  }
  note_arrival(lease.name, lease.updated);
  return hold(lease.name, lease.layers, lease.tops.empty() ? std::nullopt : std::optional{lease.tops.front()});
}

void CacheRecords::note_arrival(const std::string& id, TimePoint time) {
  const auto found = entries_.find(id);
  if (found == entries_.end()) return;
  Item& item = listing_.items[found->second.item];
  if (item.arrived != TimePoint{}) item.arrived = std::max(item.arrived, time);
}

bool CacheRecords::mark_in_use(const std::function<RecordsInUse()>& ask) {
  if (entries_.empty()) return false;
  const RecordsInUse ids = ask();
  for (const auto& [id, entry] : entries_) {
    if (!ids) listing_.items[entry.item].hold = in_use("the builder did not say whether a build uses it");
    if (ids && ids->contains(id)) listing_.items[entry.item].hold = in_use("used by a running build");
  }
  if (ids) in_use_ = *ids;
  return !ids || !ids->empty();
}

bool CacheRecords::prune_may_fail_a_build(TimePoint now) const {
  // A step this old is unlikely to end within the one call, and a long build must not be left to fill the disk.
  constexpr Duration kLongStep = std::chrono::minutes{1};
  if (in_use_.empty()) return false;
  std::set<std::size_t> blob_only;
  for (const auto& [id, entry] : entries_) {
    if (entry.blob_only) blob_only.insert(entry.item);
  }
  if (blob_only.empty()) return false;

  std::vector<const Entry*> steps;
  std::set<std::size_t> built_on;
  for (const std::string& id : in_use_) {
    const auto found = entries_.find(id);
    if (found == entries_.end()) return true;  // It was made a moment ago.
    const Item& item = listing_.items[found->second.item];
    if (item.arrived != TimePoint{}) steps.push_back(&found->second);
    built_on.insert(item.parents.begin(), item.parents.end());
  }
  // A build with no step yet may be about to find its last one in the cache.
  if (steps.empty()) return true;

  std::vector<std::size_t> last_steps;
  for (const Entry* step : steps) {
    const bool runs = !step->committed && step->lazy_commit.empty();
    const bool runs_long = runs && now - listing_.items[step->item].arrived >= kLongStep;
    if (!built_on.contains(step->item) && !runs_long) last_steps.push_back(step->item);
  }
  return std::ranges::any_of(with_ancestors(last_steps), [&](std::size_t item) { return blob_only.contains(item); });
}

std::set<std::size_t> CacheRecords::with_ancestors(std::vector<std::size_t> items) const {
  std::set<std::size_t> all;
  while (!items.empty()) {
    const std::size_t position = items.back();
    items.pop_back();
    if (all.insert(position).second) std::ranges::copy(listing_.items[position].parents, std::back_inserter(items));
  }
  return all;
}

/// A build that finds a COPY --from in the cache neither loads nor marks the stage that it copies from. BuildKit before
/// 0.23 still fails that build with "not found" if the stage's records go meanwhile. No record names such a stage, but
/// it was in use when the copy was made.
void CacheRecords::hold_source_stages() {
  if (in_use_.empty()) return;
  std::vector<Item>& items = listing_.items;
  std::vector<std::size_t> held;
  for (const auto& [id, entry] : entries_) {
    if (items[entry.item].hold) held.push_back(entry.item);
  }
  std::set<TimePoint> copies;
  for (const std::size_t position : with_ancestors(held)) {
    if (items[position].description.find("from=") != std::string::npos) copies.insert(items[position].arrived);
  }
  for (const auto& [id, entry] : entries_) {
    Item& item = items[entry.item];
    const auto copy = copies.lower_bound(item.arrived);
    if (!item.hold && item.arrived != TimePoint{} && copy != copies.end() && item.last_used >= *copy) {
      item.hold = in_use("a running build may have copied from it");
    }
  }
}

TimePoint CacheRecords::last_read(std::size_t layer) const {
  const auto found = reads_.find(layer);
  return found == reads_.end() ? TimePoint{} : found->second;
}

std::string id_pattern(const std::vector<const Item*>& records) {
  std::vector<std::string> ids;
  for (const Item* record : records) {
    // Anything else could widen the pattern, and with it the prune.
    if (record->id.empty() ||
        record->id.find_first_not_of("0123456789abcdefghijklmnopqrstuvwxyz") != std::string::npos) {
      throw Error{ErrorKind::corrupt, fmt::format("\"{}\" is not the id of a build cache record", record->id)};
    }
    ids.push_back(record->id);
  }
  return fmt::format("^({})$", ids.empty() ? "none" : join(ids, "|"));
}

}  // namespace headroom
