#include "store/cache/holdings.h"

#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/folder.h"
#include "base/text.h"
#include "store/cache/reachability.h"
#include "store/cache/recipe.h"

namespace headroom {
namespace {

using namespace cache;

/// A pull by digest uses the manifest, and so every tag of it.
TimePoint last_use(const Repository& repository, const std::string& tag, const std::optional<Digest>& manifest) {
  const auto time_of = [](const Path& path) {
    const std::optional<struct stat> status = status_of(path);
    return status ? modified_at(*status) : TimePoint{};
  };
  const TimePoint own = time_of(repository.tag_path(tag));
  return manifest ? std::max(own, time_of(repository.link_path(Link::manifest, *manifest))) : own;
}

CacheTag describe(const Graph& graph, const Tag& tag) {
  return {.repository = graph.repository.name(),
          .tag = tag.name,
          .name = graph.name_of(tag),
          .manifest = tag.manifest,
          .last_used = last_use(graph.repository, tag.name, tag.manifest),
          .in_grace = std::ranges::count(graph.graced, tag.manifest) > 0};
}

/// Of what only `manifest` led to.
void end_graces(const Graph& graph, const Digest& manifest) {
  const std::set<Digest> tagged = graph.reach(graph.tagged());
  constexpr std::array<timespec, 2> kLongAgo{};
  for (const Digest& digest : graph.reach({manifest})) {
    if (tagged.contains(digest)) continue;
    for (const Link link : {Link::blob, Link::manifest, Link::untagged})
      ::utimensat(AT_FDCWD, graph.repository.link_path(link, digest).c_str(), kLongAgo.data(), AT_SYMLINK_NOFOLLOW);
  }
}

/// Reads the whole recipe, so the index remembers the answer.
std::vector<PackId> find_packs(Cache::Parts& parts, const Digest& digest) {
  PieceIndex& index = parts.pieces.index();
  std::optional<File> file = File::open(parts.blobs.path(Form::recipe, digest));
  if (!file) return {};
  std::set<PackId> found;
  for (const std::optional<FrameAddress>& place : index.find(Recipe{std::move(*file)}.piece_keys())) {
    if (place) found.insert(place->pack);
  }
  std::vector<PackId> packs{found.begin(), found.end()};
  try {
    index.remember_packs(digest, packs);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::disk_full) throw;
  }
  return packs;
}

/// Lists the files, and knows which of them each blob needs.
class Surveyor {
 public:
  explicit Surveyor(Cache::Parts& parts) : parts_{parts} {
    const auto add_pack = [&](const Folder::Entry& entry) {
      if (const std::optional<PackId> pack = parse_unsigned(entry.name, 16))
        packs_[*pack] = add_file("packs/" + entry.name, allocated(entry.status), modified_at(entry.status));
    };
    if (const std::optional<Folder> folder = Folder::open(parts.root.packs())) folder->walk({add_pack});

    std::map<Form, std::string> folders;
    for (const Form form : kForms) folders[form] = parts.blobs.folder(form).filename().native() + "/";
    for (const auto& [digest, file] : parts.blobs.files()) {
      std::vector<std::size_t>& files = files_of_[digest.string()];
      files = {add_file(folders[file.form] + digest.string(), file.on_disk, file.written)};
      if (file.form == Form::recipe) add_packs(digest, files);
      // A blob that was pushed again has its recipe too, until it is found to be the same.
      const std::optional<struct stat> recipe =
          file.form == Form::pending ? status_of(parts.blobs.path(Form::recipe, digest)) : std::nullopt;
      if (!recipe) continue;
      files.push_back(add_file(folders[Form::recipe] + digest.string(), allocated(*recipe), modified_at(*recipe)));
      add_packs(digest, files);
    }
  }

  Holdings survey(const std::function<bool(const std::string&)>& is_mirrored) {
    for (Graph& graph : read_graphs(parts_)) {
      if (graph.problem) holdings_.problem = graph.problem;
      const bool mirrored = is_mirrored(graph.repository.name());
      const std::set<Digest> tagged = graph.reach(graph.tagged());
      if (mirrored) std::erase_if(graph.graced, [&](const Digest& digest) { return tagged.contains(digest); });
      for (const std::size_t file : files_of(graph.reach(graph.graced))) holdings_.files[file].held = true;
      for (const Tag& tag : graph.tags) {
        holdings_.tags.push_back(describe(graph, tag));
        holdings_.tags.back().mirrored = mirrored;
        if (tag.manifest) holdings_.tags.back().files = files_of(graph.reach({*tag.manifest}));
      }
      for (const Digest& digest : tagged) {
        if (graph.references.contains(digest)) note_copies(graph, digest, mirrored);
      }
    }
    return std::move(holdings_);
  }

 private:
  std::size_t add_file(std::string path, Bytes size, TimePoint written) {
    holdings_.files.push_back({std::move(path), size, written});
    return holdings_.files.size() - 1;
  }

  void add_packs(const Digest& recipe, std::vector<std::size_t>& files) try {
    if (!remembered_) remembered_ = parts_.pieces.index().packs_by_recipe();
    const auto known = remembered_->find(recipe.string());
    for (const PackId pack : known != remembered_->end() ? known->second : find_packs(parts_, recipe)) {
      if (packs_.contains(pack)) files.push_back(packs_[pack]);
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt) throw;
    holdings_.problem = error.describe();
  }

  std::vector<std::size_t> files_of(const std::set<Digest>& blobs) {
    std::vector<std::size_t> files;
    for (const Digest& digest : blobs) std::ranges::copy(files_of_[digest.string()], std::back_inserter(files));
    std::ranges::sort(files);
    files.erase(std::unique(files.begin(), files.end()), files.end());
    return files;
  }

  void note_copies(const Graph& graph, const Digest& manifest, bool mirrored) {
    const std::shared_ptr<const Contents> contents = parts_.contents.of(manifest);
    for (const Contents::Layer& layer : contents->layers) {
      const std::vector<std::size_t>& files = files_of_[layer.blob.string()];
      if (files.empty() || !graph.linked.contains(layer.blob) || parts_.blobs.is_known_damaged(layer.blob)) continue;
      std::optional<CachedCopy>& copy = holdings_.files[files.front()].copy;
      if (!copy) copy = {.digest = layer.blob.string(), .size = layer.size, .built = true};
      if (mirrored && layer.chain) copy->chain = layer.chain->string();
      copy->mirrored = copy->mirrored || mirrored;
      copy->exported = copy->exported || contents->is_build_cache;
      if (mirrored || (contents->is_build_cache && !layer.is_step)) copy->built = false;
    }
  }

  Cache::Parts& parts_;
  Holdings holdings_;
  std::map<PackId, std::size_t> packs_;
  std::optional<std::unordered_map<std::string, std::vector<PackId>>> remembered_;
  std::unordered_map<std::string, std::vector<std::size_t>> files_of_;  ///< By digest. The blob's own comes first.
};

}  // namespace

std::vector<CacheTag> list_tags(Cache& cache) {
  std::vector<CacheTag> tags;
  for (const Graph& graph : read_graphs(cache.parts())) {
    for (const Tag& tag : graph.tags) {
      tags.push_back(describe(graph, tag));
      if (!tag.manifest) continue;
      for (const Digest& blob : graph.reach({*tag.manifest}))
        tags.back().logical += cache.parts().blobs.size_if_sound(blob);
    }
  }
  return tags;
}

Holdings survey_holdings(Cache& cache, const std::function<bool(const std::string&)>& is_mirrored) {
  return cache.parts().root.exists() ? Surveyor{cache.parts()}.survey(is_mirrored) : Holdings{};
}

bool evict(Cache& cache, const CacheTag& tag) {
  const Repository repository{cache.parts().root, tag.repository};
  const File lock = cache.parts().root.lock_names(LockMode::exclusive);
  const std::optional<Digest> manifest = repository.resolve(tag.tag);
  if (!manifest) return true;
  if (manifest != tag.manifest || last_use(repository, tag.tag, manifest) != tag.last_used) return false;
  if (!repository.remove_tag(tag.tag)) return false;
  if (tag.mirrored) end_graces(read_graph(cache.parts(), repository), *manifest);
  return true;
}

}  // namespace headroom
