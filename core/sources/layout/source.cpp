#include "core/sources/layout/source.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/toml.h"
#include "core/config/config.h"
#include "core/sources/idle.h"
#include "core/sources/pattern.h"
#include "core/sources/remove_tree.h"
#include "oci/layout.h"

namespace headroom {
namespace {

/// An export that has written nothing for this long is taken to have been killed.
constexpr Duration kExportSilence = std::chrono::minutes{10};

/// A blob, or a partial write under ingest/.
struct Entry {
  std::string path;
  struct stat status;
  std::optional<Digest> digest;
  bool garbage = false;
};

struct Contents {
  std::vector<std::string> folders;  ///< Those whose entries are listed one by one.
  std::vector<Entry> entries;
  std::optional<std::string> problem;  ///< Why nothing can be called unreachable.
  bool exporting = false;
};

Contents list_entries(const Folder& layout) {
  Contents contents{.folders = {"blobs/sha256", "blobs/sha512", "ingest"}};
  for (const std::string& path : contents.folders) {
    const std::optional<Folder> folder = layout.child(path);
    for (const std::string& name : folder ? folder->names() : std::vector<std::string>{}) {
      const std::optional<struct stat> status = folder->stat(name);
      if (!status) continue;
      Entry entry{beneath(path, name), *status};
      if (S_ISREG(status->st_mode))
        entry.digest = Digest::parse(fmt::format("{}:{}", Path{path}.filename().native(), name));
      contents.entries.push_back(std::move(entry));
    }
  }
  return contents;
}

bool may_name_blobs(const Descriptor& blob) {
  return blob.media_type != media_type::kCacheConfig && blob.media_type.find(".tar") == std::string::npos;
}

std::set<Digest> reachable_in(const Folder& folder) {
  const Layout layout{folder.child("").value()};
  const std::vector<Descriptor> roots = layout.index().manifests;
  for (const Descriptor& root : roots) {
    if (!root.is_manifest() && may_name_blobs(root)) {
      throw Error{ErrorKind::corrupt,
                  fmt::format("{}/index.json names {}, of the unknown type \"{}\"", folder.path().native(),
                              root.digest.string(), root.media_type),
                  Hint{"leave this layout out of the source's path"}};
    }
    if (!root.is_manifest() || layout.open_blob(root.digest)) continue;
    throw Error{ErrorKind::corrupt,
                fmt::format("{}/index.json names the manifest {}, which is missing", folder.path().native(),
                            root.digest.string()),
                Hint{"export the layout again"}};
  }
  return layout.reachable(roots);
}

/// An export writes its blobs first, unlocked, skips those that are there, and replaces the index last. While one
/// runs, any unreachable blob may be about to be needed.
bool is_exporting(const Folder& layout, const std::vector<Entry>& entries, bool incomplete) {
  const TimePoint now = wall_time();
  const auto recent = [&](TimePoint time) { return std::chrono::abs(now - time) < kExportSilence; };
  const auto written_lately = [&](const std::string& path) {
    const std::optional<struct stat> status = layout.stat(path);
    return status && recent(modified_at(*status));
  };
  const auto is_partial_write = [&](const std::string& name) {  // BuildKit's lock, or skopeo's blob.
    return (name == "index.json.lock" || name.starts_with("oci-put-blob")) && written_lately(name);
  };
  if (std::ranges::any_of(layout.names(), is_partial_write)) return true;

  const std::optional<struct stat> index = layout.stat("index.json");
  return !index || std::ranges::any_of(entries, [&](const Entry& entry) {
    if (!entry.garbage) return false;
    const TimePoint written = modified_at(entry.status);
    if (!entry.digest) return recent(written) || written_lately(entry.path + "/data");
    // Making a hard link sets the change time too, so that counts only while blobs are missing: an archive that is
    // being unpacked brings old modification times.
    return (recent(written) && written > modified_at(*index)) || (incomplete && recent(changed_at(entry.status)));
  });
}

/// Lists before it reads the index, so a blob that arrives in between is not mistaken for garbage.
Contents read_contents(const Folder& layout) {
  Contents contents = list_entries(layout);
  if (layout.stat("manifest.json")) return contents;  // From `docker save`: that file names blobs too.
  try {
    std::set<Digest> missing = reachable_in(layout);
    for (Entry& entry : contents.entries) {
      const bool partial = entry.path.starts_with("ingest/") || entry.path.ends_with("/.headroom-link");
      entry.garbage = entry.digest ? missing.erase(*entry.digest) == 0 : partial;
    }
    contents.exporting = is_exporting(layout, contents.entries, !missing.empty());
  } catch (const Error& error) {
    contents.problem = error.describe();
    for (Entry& entry : contents.entries) entry.garbage = false;
  }
  return contents;
}

Layer layer_of(const Entry& entry, const Path& root, const std::string& layout, const Contents& contents) {
  Layer layer{.root = root, .path = beneath(layout, entry.path), .owner = "layouts", .held = !entry.garbage};
  if (!entry.digest) return layer;
  // A link would give a blob of a running export an old time, so only what the index has taken up is shared.
  if (!entry.garbage && !contents.problem) layer.form = LayerForm::layout_blob;
  layer.content = entry.digest->string();
  layer.stamp = fmt::format("{} {} {} {}", entry.status.st_ino, entry.status.st_nlink, entry.status.st_size,
                            unix_nanos(modified_at(entry.status)));
  return layer;
}

void read_table(const TomlTable& table, SourceConfig& source) {
  table.allow_only({"kind", "path"});
  source.path = read_source_path(table, "/srv/buildx-cache/*");
}

}  // namespace

const SourceKind kLayoutKind{"layout", SourceKind::Role::blobs, read_table, open_one<LayoutSource>};

Survey LayoutSource::survey(Purpose /*purpose*/) {
  Matches matches = expand_pattern(pattern_);
  Survey survey{.listing = {.roots = {matches.root}}, .warnings = std::move(matches.warnings)};
  root_ = matches.root;
  garbage_.clear();
  for (const std::string& path : matches.paths) {
    try {
      const std::optional<Folder> layout = matches.folder->child(path);
      if (layout && (layout->stat("index.json") || layout->stat("oci-layout") || layout->stat("blobs"))) {
        list(*layout, path, survey);
      }
    } catch (const Error& error) {
      survey.warnings.push_back(error.describe());
    }
  }
  for (Item& item : survey.listing.items) {
    if (matches.hold) item.hold = matches.hold;
  }
  return survey;
}

void LayoutSource::list(const Folder& layout, const std::string& path, Survey& survey) {
  const Contents contents = read_contents(layout);
  if (contents.problem) survey.warnings.push_back(*contents.problem + "; until then nothing is removed from it");

  std::vector<Layer>& layers = survey.listing.layers;
  layers.push_back({.root = root_, .path = path, .owner = "layouts", .held = true});
  for (const std::string& folder : contents.folders) layers.back().except.push_back(beneath(path, folder));

  Item item{
      .kind = ItemKind::unreachable_blobs, .id = layout.path(), .names = {layout.path()}, .restore = Restore::unneeded};
  if (contents.exporting) item.hold = in_use("an export is writing to this layout");
  Garbage garbage{path};
  for (const Entry& entry : contents.entries) {
    if (entry.garbage) {
      item.layers.push_back(layers.size());
      item.last_used = std::max(item.last_used, written_at(entry.status));
      garbage.paths.insert(entry.path);
    }
    layers.push_back(layer_of(entry, root_, path, contents));
  }
  if (item.layers.empty()) return;
  // A build that read the index before it was last replaced fetches those blobs only when it needs them.
  if (const std::optional<struct stat> index = layout.stat("index.json")) {
    item.last_used = std::max(item.last_used, modified_at(*index));
  }
  garbage_[item.id] = std::move(garbage);
  survey.listing.items.push_back(std::move(item));
}

Removal LayoutSource::remove(const Item& item) {
  const auto planned = garbage_.find(item.id);
  const std::optional<Folder> root = Folder::open_without_symlinks(root_);
  const std::optional<Folder> layout =
      root && planned != garbage_.end() ? root->child(planned->second.layout) : std::nullopt;
  if (!layout) return {};

  const Contents contents = read_contents(*layout);
  if (contents.problem) return {contents.problem};
  if (contents.exporting) return {"an export has begun to write to this layout"};
  for (const Entry& entry : contents.entries) {
    if (!entry.garbage || !planned->second.paths.contains(entry.path)) continue;
    const Path path = entry.path;
    if (const std::optional<Folder> parent = layout->child(path.parent_path().native())) {
      remove_tree(*parent, path.filename());
    }
  }
  return {};
}

}  // namespace headroom
