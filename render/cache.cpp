#include "render/cache.h"

#include <fmt/core.h>

#include "base/text.h"
#include "render/table.h"

namespace headroom {
namespace {

template <typename Range>
std::string lines(std::string_view prefix, const Range& texts) {
  std::string all;
  for (const std::string& text : texts) all += fmt::format("{}{}\n", prefix, printable(text));
  return all;
}

template <typename Range>
Json strings(const Range& texts) {
  return std::vector<std::string>{texts.begin(), texts.end()};
}

Json::Members members_of(const CacheName& name, const Transfer& transfer) {
  return {{"name", name.string()},
          {"digest", transfer.digest},
          {"blobs", transfer.blobs},
          {"logical_bytes", transfer.bytes}};
}

constexpr std::string_view kTrimmed = "Removed to keep the limit: ";

}  // namespace

Rendered render_import(const CacheName& name, const Transfer& transfer, Bytes added, const Trimming& trimming) {
  Rendered result{fmt::format("Imported {} ({}): {} in {}; the cache grew by {}.\n", name.string(), transfer.digest,
                              to_string(transfer.bytes), counted(transfer.blobs, "blob"), to_string(added)) +
                      lines(kTrimmed, trimming.tags),
                  members_of(name, transfer)};
  result.json.insert(result.json.end(), {{"added_bytes", added}, {"removed_tags", trimming.tags}});
  return result;
}

Rendered render_export(const CacheName& name, const Location& location, const Transfer& transfer) {
  return {fmt::format("Exported {} ({}) to {}: {} in {}.\n", name.string(), transfer.digest,
                      printable(location.path.native()), to_string(transfer.bytes), counted(transfer.blobs, "blob")),
          members_of(name, transfer)};
}

Rendered render_tags(const std::vector<CacheTag>& tags, TimePoint now) {
  Table table{{{"NAME"}, {"DIGEST"}, {"SIZE", Table::Align::right}, {"LAST USED", Table::Align::right}}};
  for (const CacheTag& tag : tags) {
    table.add({tag.name, tag.manifest ? std::string{tag.manifest->hex().substr(0, 12)} : "damaged",
               to_string(tag.logical), to_string(std::max(now - tag.last_used, Duration{})) + " ago"});
  }
  const auto describe = [](const CacheTag& tag) {
    return Json::object({{"name", tag.name},
                         {"digest", tag.manifest ? Json{tag.manifest->string()} : Json{}},
                         {"logical_bytes", tag.logical},
                         {"last_used", to_rfc3339(tag.last_used)}});
  };
  return {table.empty() ? "The cache has no tags.\n" : table.text(), {{"tags", Json::array(tags, describe)}}};
}

Rendered render_removed(const std::vector<std::string>& names) {
  return {lines("Removed ", names) + "The space comes back with headroom cache gc, or the agent's next collection.\n",
          {{"removed_tags", names}}};
}

Rendered render_tidying(const Tidying& tidying) {
  const Collection& collection = tidying.collection;
  std::string text =
      lines(kTrimmed, tidying.tags) + fmt::format("Removed {} and {}, deduplicated {}, and freed {}.\n",
                                                  counted(collection.blobs, "unused blob"),
                                                  counted(collection.uploads, "abandoned upload"),
                                                  counted(tidying.deduplicated, "blob"), to_string(collection.freed));
  if (collection.spared > 0) {
    text += fmt::format("Kept {} without a tag, which a push or a build may still need; --grace 0 overrides that.\n",
                        counted(collection.spared, "blob"));
  }
  return {text,
          {{"freed_bytes", collection.freed},
           {"removed_blobs", collection.blobs},
           {"removed_uploads", collection.uploads},
           {"removed_tags", tidying.tags},
           {"deduplicated_blobs", tidying.deduplicated},
           {"spared_blobs", collection.spared}}};
}

Rendered render_stats(const CacheStats& stats, const Path& folder, Bytes limit) {
  const std::uint64_t whole = stats.blobs - stats.deduplicated - stats.pending;
  const std::string share =
      stats.logical > Bytes{} ? fmt::format(", {:.1f}% of that", 100 * stats.stored.real() / stats.logical.real()) : "";
  Table table{{{}, {}}};
  table.add({"Folder", folder});
  table.add({"Tags", std::to_string(stats.tags)});
  table.add({"Blobs", fmt::format("{}: {} deduplicated, {} whole, {} waiting", stats.blobs, stats.deduplicated, whole,
                                  stats.pending)});
  table.add({"Logical", to_string(stats.logical)});
  table.add({"Stored", to_string(stats.stored) + share});
  if (stats.uploads > 0) {
    table.add({"Uploads", fmt::format("{} unfinished, {} of them dead; they take {}", stats.uploads, stats.dead_uploads,
                                      to_string(stats.uploading))});
  }
  table.add({"Limit", to_string(limit)});
  table.add({"Hits", fmt::format("{}, {}", counted(stats.hits.blobs, "blob"), to_string(stats.hits.served))});
  table.add({"Saved", fmt::format("{} not downloaded, {} not rebuilt", to_string(stats.hits.not_downloaded),
                                  counted(stats.hits.steps, "step"))});
  return {table.text(),
          {{"path", folder.native()},
           {"tags", stats.tags},
           {"blobs", stats.blobs},
           {"deduplicated_blobs", stats.deduplicated},
           {"whole_blobs", whole},
           {"pending_blobs", stats.pending},
           {"logical_bytes", stats.logical},
           {"stored_bytes", stats.stored},
           {"limit_bytes", limit},
           {"uploads", stats.uploads},
           {"dead_uploads", stats.dead_uploads},
           {"upload_bytes", stats.uploading},
           {"hits", stats.hits.blobs},
           {"hit_bytes", stats.hits.served},
           {"bytes_not_downloaded", stats.hits.not_downloaded},
           {"steps_not_rebuilt", stats.hits.steps}}};
}

Rendered render_verification(const Verification& verification) {
  const std::string verdict = verification.sound()    ? "no damage"
                              : verification.repaired ? "the damage is repaired; push or import any removed tag again"
                                                      : "the cache is damaged; run headroom cache verify --repair";
  return {lines("", verification.damage) +
              lines(verification.repaired ? "Removed " : "Unusable: ", verification.tags_touched) +
              fmt::format("Checked {} ({}): {}.\n", counted(verification.blobs, "blob"), to_string(verification.bytes),
                          verdict),
          {{"sound", verification.sound()},
           {"repaired", verification.repaired},
           {"blobs", verification.blobs},
           {"logical_bytes", verification.bytes},
           {"damage", strings(verification.damage)},
           {"damaged_blobs", Json::array(verification.lost, [](const Digest& digest) { return digest.string(); })},
           {"damaged_tags", strings(verification.tags_touched)}}};
}

}  // namespace headroom
