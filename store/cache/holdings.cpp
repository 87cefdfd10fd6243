#include "store/cache/holdings.h"

#include <algorithm>

#include "base/folder.h"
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

std::vector<PackId> packs_of(Cache::Parts& parts, const Digest& digest) {
  PieceIndex& index = parts.pieces.index();
  if (std::optional<std::vector<PackId>> known = index.packs_of(digest)) return std::move(*known);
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
    std::map<PackId, std::size_t> packs;
    for (const PackId pack : packs_on_disk(parts.root)) packs[pack] = add_file(pack_path(parts.root, pack));
    for (const auto& [digest, form] : parts.blobs.all()) {
      std::vector<std::size_t>& files = files_of_[digest] = {add_file(parts.blobs.path(form, digest))};
      if (form != Form::recipe) continue;
      try {
        for (const PackId pack : packs_of(parts, digest)) {
          if (packs.contains(pack)) files.push_back(packs[pack]);
        }
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::corrupt) throw;
        holdings_.problem = error.describe();
      }
    }
  }

  Holdings survey() {
    for (const Graph& graph : read_graphs(parts_)) {
      if (graph.problem) holdings_.problem = graph.problem;
      for (const std::size_t file : files_of(graph.reach(graph.graced))) holdings_.files[file].held = true;
      for (const Tag& tag : graph.tags) {
        holdings_.tags.push_back(describe(graph, tag));
        if (tag.manifest) holdings_.tags.back().files = files_of(graph.reach({*tag.manifest}));
      }
    }
    return std::move(holdings_);
  }

 private:
  std::size_t add_file(const Path& path) {
    holdings_.files.push_back({path.parent_path().filename() / path.filename(), size_on_disk(path)});
    return holdings_.files.size() - 1;
  }

  std::vector<std::size_t> files_of(const std::set<Digest>& blobs) {
    std::set<std::size_t> files;
    for (const Digest& digest : blobs) files.insert(files_of_[digest].begin(), files_of_[digest].end());
    return {files.begin(), files.end()};
  }

  Cache::Parts& parts_;
  Holdings holdings_;
  std::map<Digest, std::vector<std::size_t>> files_of_;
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

Holdings survey_holdings(Cache& cache) {
  return cache.parts().root.exists() ? Surveyor{cache.parts()}.survey() : Holdings{};
}

bool evict(Cache& cache, const CacheTag& tag) {
  const Repository repository{cache.parts().root, tag.repository};
  const File lock = cache.parts().root.lock_names(LockMode::exclusive);
  const std::optional<Digest> manifest = repository.resolve(tag.tag);
  if (!manifest) return true;
  if (manifest != tag.manifest || last_use(repository, tag.tag, manifest) != tag.last_used) return false;
  return repository.remove_tag(tag.tag);
}

}  // namespace headroom
