#include "store/cache/verify.h"

#include <algorithm>

#include "store/cache/collect.h"
#include "store/cache/manifests.h"
#include "store/cache/reachability.h"

namespace headroom {
namespace {

using namespace cache;

/// `lost`, and the manifests that name one of those at any depth.
std::set<Digest> needing(const Graph& graph, std::set<Digest> lost) {
  const auto is_lost = [&](const Digest& digest) { return graph.linked.contains(digest) && lost.contains(digest); };
  for (std::size_t known = 0; std::exchange(known, lost.size()) != lost.size();) {
    for (const auto& [manifest, references] : graph.references) {
      if (std::ranges::any_of(references, is_lost)) lost.insert(manifest);
    }
  }
  return lost;
}

class Verifier {
 public:
  Verifier(Cache::Parts& parts, const std::function<void(double)>& progress) : parts_{parts}, progress_{progress} {}

  Verification run(bool repair) {
    parts_.pieces.drop_frames();
    parts_.blobs.forget_outlines();
    check_pieces();
    check_blobs();
    if (repair && !result_.sound()) {
      parts_.pieces.index().rebuild();
      parts_.pieces.drop_frames();
      std::erase_if(result_.lost, [&](const Digest& digest) { return check_blob(digest); });
    }
    check_names(repair);
    result_.repaired = repair && !result_.sound();
    if (result_.repaired) collect(parts_, Compaction::thorough, {});
    return std::move(result_);
  }

 private:
  /// Whether `check` found no damage.
  template <typename Check>
  bool passes(Check check) {
    try {
      check();
      return true;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::corrupt) throw;
      result_.damage.insert(error.what());
      return false;
    }
  }

  void check_pieces() {
    const std::vector<PackId> packs = packs_on_disk(parts_.root);
    if (!packs.empty() || status_of(parts_.root.index())) passes([&] { parts_.pieces.index().check(); });
    for (const PackId id : packs) {
      passes([&] {
        const std::optional<Pack> pack = Pack::open(pack_path(parts_.root, id));
        for (std::size_t frame = 0; pack && frame < pack->frames(); ++frame) pack->read_encoded(frame);
      });
    }
  }

  void check_blobs() {
    const std::map<Digest, Form> blobs = parts_.blobs.all();
    for (const auto& [digest, form] : blobs) total_ += parts_.blobs.size_if_sound(digest);
    for (const auto& [digest, form] : blobs) {
      if (!check_blob(digest)) result_.lost.insert(digest);
    }
    result_.blobs = blobs.size();
    result_.bytes = total_;
  }

  bool check_blob(const Digest& digest) {
    return passes([&] {
      const std::unique_ptr<BlobReader> reader = parts_.blobs.open(digest);
      if (!reader) return;  // Collected meanwhile.
      const std::optional<Digest> made = digest_of(*reader, digest.algorithm(), [&](Bytes part) {
        done_ += part;
        progress_(done_.real() / std::max(total_.real(), 1.0));
        return true;
      });
      if (made != digest) throw damaged(parts_.blobs.path(Form::recipe, digest), "it makes other bytes");
    });
  }

  void check_names(bool repair) {
    const File lock = parts_.root.lock_names(LockMode::exclusive);
    // A push meanwhile heals a blob, and leaves it as it came.
    std::erase_if(result_.lost, [&](const Digest& digest) {
      return repair && parts_.blobs.form(digest).value_or(Form::recipe) != Form::recipe && check_blob(digest);
    });
    const std::vector<Graph> graphs = read_graphs(parts_);
    for (const Graph& graph : graphs) {
      for (const Digest& digest : graph.linked) {
        if (parts_.blobs.form(digest)) continue;
        result_.lost.insert(digest);
        result_.damage.insert("the blob " + digest.string() + " is missing");
      }
    }
    for (const Graph& graph : graphs) check_tags(graph, repair);
    if (!repair) return;
    for (const Digest& digest : result_.lost) {
      for (const Form form : kForms) remove_entry(parts_.blobs.path(form, digest));
    }
  }

  void check_tags(const Graph& graph, bool repair) {
    const std::set<Digest> unusable = needing(graph, result_.lost);
    for (const Tag& tag : graph.tags) {
      const bool leads_nowhere = !tag.manifest || !graph.repository.has(Link::manifest, *tag.manifest);
      if (leads_nowhere) result_.damage.insert("the tag " + graph.name_of(tag) + " names no manifest");
      if (!leads_nowhere && !unusable.contains(*tag.manifest)) continue;
      result_.tags_touched.insert(graph.name_of(tag));
      if (repair) graph.repository.remove_tag(tag.name);
    }
    if (!repair) return;
    for (const Digest& digest : unusable) {
      remove_manifest(graph.repository, digest);
      if (result_.lost.contains(digest)) graph.repository.remove(Link::blob, digest);
    }
  }

  Cache::Parts& parts_;
  const std::function<void(double)>& progress_;
  Verification result_;
  Bytes total_;
  Bytes done_;
};

}  // namespace

Verification verify_cache(Cache& cache, bool repair, const std::function<void(double)>& progress) {
  const CacheFolder& root = cache.parts().root;
  if (!root.exists() && names_in(root.repositories()).empty()) return {};
  if (!repair && !root.exists()) return {.damage = {(root.path() / "format").native() + " is missing"}};
  std::optional<File> lock;
  if (repair) {
    root.make();
    root.mend();
    lock = root.lock_packs();
  }
  return Verifier{cache.parts(), progress}.run(repair);
}

}  // namespace headroom
