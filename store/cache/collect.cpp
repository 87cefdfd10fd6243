#include "store/cache/collect.h"

#include <fmt/core.h>

#include "store/cache/reachability.h"

namespace headroom::cache {
namespace {

void sync_all(std::set<Path>& folders) {
  for (; !folders.empty(); folders.erase(folders.begin())) {
    if (status_of(*folders.begin())) sync_folder(*folders.begin());
  }
}

/// Removes the links that are not `kept`, durably, so that none outlives its blob.
void remove_links(const Repository& repository, const std::set<Digest>& kept, std::set<Path>& unsynced) {
  for (const Link link : {Link::untagged, Link::manifest, Link::blob}) {
    for (const Digest& digest : repository.links(link)) {
      if (kept.contains(digest)) continue;
      // No tag may come back after a power cut to find its image gone.
      if (unsynced.empty()) repository.sync_tags();
      const Path file = repository.link_path(link, digest);
      unsynced.insert(file.parent_path());
      remove_entry(file);
    }
  }
  sync_all(unsynced);
  repository.tidy();
}

/// Returns what the repositories still hold.
std::set<Digest> sweep_names(Cache::Parts& parts, Collection& collection) {
  sync_all(parts.unsynced);
  std::set<Digest> tagged;
  std::set<Digest> live;
  for (const Graph& graph : read_graphs(parts)) {
    std::set<Digest> kept = graph.problem ? graph.linked : graph.reach(graph.tagged());
    tagged.insert(kept.begin(), kept.end());
    kept.merge(graph.reach(graph.graced));
    if (graph.problem) {
      collection.warnings.push_back(
          fmt::format("{}; until then nothing is removed from {}", *graph.problem, graph.repository.name()));
    }
    remove_links(graph.repository, kept, parts.unsynced);
    live.merge(kept);
  }
  collection.spared = live.size() - tagged.size();
  return live;
}

void sweep_blobs(Cache::Parts& parts, const std::set<Digest>& live, Collection& collection) {
  std::set<Digest> removed;
  for (const Form form : kForms) {
    for (const Digest& digest : digests_in(parts.blobs.folder(form))) {
      const std::optional<File> file =
          live.contains(digest) ? std::nullopt : File::open(parts.blobs.path(form, digest));
      if (!file) continue;
      // A recipe's reader holds its lock, and needs its pieces.
      if (form == Form::recipe && !file->try_lock(LockMode::exclusive)) {
        ++collection.spared;
      } else if (remove_entry(file->path())) {
        removed.insert(digest);
      }
    }
  }
  sync_folder(parts.root.recipes());  // No recipe may come back after a power cut to find its pieces gone.
  collection.blobs = removed.size();
}

}  // namespace

Collection collect(Cache::Parts& parts, Compaction compaction, const std::stop_token& stop) {
  Collection collection;
  parts.root.mend();
  const Bytes before = size_on_disk(parts.root.path());
  {
    const File lock = parts.root.lock_names(LockMode::exclusive);
    for (const std::string& name : names_in(parts.root.staging())) remove_entry(parts.root.staging() / name);
    collection.uploads = parts.uploads.expire(parts.graces.upload);
    sweep_blobs(parts, sweep_names(parts, collection), collection);
  }
  std::ranges::copy(compact(parts, compaction, stop), std::back_inserter(collection.warnings));
  collection.freed = before - size_on_disk(parts.root.path());
  return collection;
}

}  // namespace headroom::cache
