#include "core/sources/containerd/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "core/sources/bolt.h"
#include "core/sources/layer_folder.h"
#include "oci/digest.h"

// Under v1/<namespace>/, the metadata database has:
//   images/<name>/{target/digest, updatedat, labels}    content/blob/<digest>/labels
//   leases/<id>/{labels, content, snapshots/<snapshotter>}    containers/<id>/{snapshotKey, image, labels}
//   snapshots/<snapshotter>/<key>/{name, parent, labels}
// and the snapshotter's own has v1/snapshots/<name>/{id, kind}, where the id names the folder.

namespace headroom {
namespace {

using Labels = std::map<std::string, std::string>;

constexpr std::string_view kActiveSnapshot = "\x02";

Labels labels_of(const BoltBucket& object) {
  Labels labels;
  for (const BoltBucket::Entry& label : object["labels"].entries()) labels.emplace(label.key, label.value);
  return labels;
}

/// A blob or a snapshot in one namespace. Keys point into the database.
struct Node {
  std::optional<std::size_t> layer;
  bool is_snapshot = false;
  std::string_view parent;
  BoltBucket object;
};

/// The parts of a store that all namespaces have in common.
struct Store {
  const ContainerdFolders& folders;
  Listing& listing;
  LayerFolder blobs;
  LayerFolder snapshots;
  BoltBucket backend;
  std::unordered_map<std::string_view, std::size_t> blob_layers;

  std::optional<std::size_t> add_blob(std::string_view key, const BoltBucket& object) {
    const std::optional<Digest> digest = Digest::parse(key);
    if (!digest) return std::nullopt;
    const auto [known, added] = blob_layers.try_emplace(key, listing.layers.size());
    if (!added) return known->second;
    Layer layer = blobs.layer(digest->blob_path(), "images");
    layer.form = LayerForm::blob;
    layer.content = key;
    // A blob that was deleted and pulled again no longer shares what it did.
    layer.stamp = std::to_string(unix_nanos(decode_go_time(object.value("createdat")).value_or(TimePoint{})));
    return add_layer(listing, std::move(layer));
  }

  std::optional<std::size_t> add_snapshot(std::string_view key, const BoltBucket& object) {
    const BoltBucket record = backend[object.value("name")];
    const std::optional<std::uint64_t> id = decode_uvarint(record.value("id"));
    if (!id) return std::nullopt;  // Removed between the reads of the two files.
    Layer layer = snapshots.layer(fmt::format("snapshots/{}", *id), "images");
    layer.form = LayerForm::snapshot;
    if (Digest::parse(key)) layer.content = key;
    if (record.value("kind") != kActiveSnapshot) layer.stamp = object.value("name");
    return add_layer(listing, std::move(layer));
  }
};

class Namespace {
 public:
  Namespace(Store& store, std::string_view name, const BoltBucket& bucket)
      : name_{name}, snapshotter_{store.folders.snapshotter_name}, bucket_{bucket} {
    for (const BoltBucket::Entry& blob : bucket["content"]["blob"].entries()) {
      blobs_[blob.key] = {store.add_blob(blob.key, blob.bucket), false, {}, blob.bucket};
    }
    for (const BoltBucket::Entry& entry : bucket["snapshots"][snapshotter_].entries()) {
      snapshots_[entry.key] = {store.add_snapshot(entry.key, entry.bucket), true, entry.bucket.value("parent"),
                               entry.bucket};
    }
  }

  void add_holders(std::vector<ContainerdHolder>& holders) const {
    using Kind = ContainerdHolder::Kind;
    const auto add = [&](Kind kind, const BoltBucket::Entry& entry, std::vector<const Node*> start) -> auto& {
      ContainerdHolder& holder =
          holders.emplace_back(ContainerdHolder{kind, name_, std::string{entry.key}, labels_of(entry.bucket)});
      // A flat lease holds what it names and their parents, but follows no labels.
      const bool flat = kind == Kind::lease && holder.labels.contains("containerd.io/gc.flat");
      if (kind != Kind::lease) follow_labels(entry.bucket, start);
      reach(std::move(start), flat, holder);
      return holder;
    };

    for (const BoltBucket::Entry& image : bucket_["images"].entries()) {
      const std::string_view target = image.bucket["target"].value("digest");
      ContainerdHolder& holder = add(Kind::image, image, {find(blobs_, target)});
      holder.target = target;
      holder.updated = decode_go_time(image.bucket.value("updatedat")).value_or(TimePoint{});
      holder.from_registry = has_registry(find(blobs_, target));
    }
    for (const BoltBucket::Entry& lease : bucket_["leases"].entries()) {
      std::vector<const Node*> start;
      for (const auto& blob : lease.bucket["content"].entries()) start.push_back(find(blobs_, blob.key));
      for (const auto& key : lease.bucket["snapshots"][snapshotter_].entries())
        start.push_back(find(snapshots_, key.key));
      add(Kind::lease, lease, std::move(start)).updated =
          decode_go_time(lease.bucket.value("createdat")).value_or(TimePoint{});
    }
    for (const BoltBucket::Entry& container : bucket_["containers"].entries()) {
      add(Kind::container, container, {find(snapshots_, container.bucket.value("snapshotKey"))}).target =
          container.bucket.value("image");
    }
    for (const Nodes* nodes : {&blobs_, &snapshots_}) {
      for (const auto& [key, node] : *nodes) {
        if (!node.object["labels"].value("containerd.io/gc.root").empty()) add(Kind::marked, {key}, {&node});
      }
    }
  }

 private:
  using Nodes = std::unordered_map<std::string_view, Node>;

  static const Node* find(const Nodes& nodes, std::string_view key) {
    const auto found = nodes.find(key);
    return found == nodes.end() ? nullptr : &found->second;
  }

  static bool has_registry(const Node* blob) {
    return blob != nullptr && std::ranges::any_of(blob->object["labels"].entries(), [](const auto& label) {
             return label.key.starts_with("containerd.io/distribution.source.");
           });
  }

  void follow_labels(const BoltBucket& object, std::vector<const Node*>& found) const {
    const std::string snapshot_label = "containerd.io/gc.ref.snapshot." + snapshotter_;
    for (const BoltBucket::Entry& label : object["labels"].entries()) {
      if (label.key.starts_with("containerd.io/gc.ref.content")) found.push_back(find(blobs_, label.value));
      if (label.key.starts_with(snapshot_label)) found.push_back(find(snapshots_, label.value));
    }
  }

  void reach(std::vector<const Node*> named, bool flat, ContainerdHolder& holder) const {
    std::unordered_set<const Node*> seen;
    while (!named.empty()) {
      const Node* top = named.back();
      named.pop_back();
      if (top != nullptr && top->is_snapshot && top->layer) holder.tops.push_back(*top->layer);
      for (const Node* node = top; node != nullptr && seen.insert(node).second; node = find(snapshots_, node->parent)) {
        if (node->layer) holder.layers.push_back(*node->layer);
        if (!flat) follow_labels(node->object, named);
      }
    }
  }

  std::string name_;
  std::string snapshotter_;
  BoltBucket bucket_;
  Nodes blobs_;
  Nodes snapshots_;
};

}  // namespace

bool ContainerdHolder::is_lapsed_build_lease(bool building) const {
  const auto expiry = labels.find("containerd.io/gc.expire");
  if (kind != Kind::lease || !labels.contains("buildkit/lease.temporary") || expiry == labels.end()) return false;
  return !building || parse_rfc3339(expiry->second).value_or(TimePoint::max()) < wall_time();
}

std::vector<ContainerdHolder> read_containerd_store(const Folder& root, const ContainerdFolders& folders,
                                                    Listing& listing) {
  if (!root.stat(folders.database)) {
    throw Error{ErrorKind::failed, fmt::format("{} has no {}", root.path().native(), folders.database)};
  }
  // In this order: a snapshot is in the snapshotter's file before the other names it.
  const BoltFile metadata{root, folders.database};
  const LayerFolder snapshots{root, folders.snapshotter};
  const std::optional<Folder> snapshotter = snapshots.open();
  const BoltFile backend = snapshotter ? BoltFile{*snapshotter, "metadata.db"} : BoltFile{"", ""};
  if (!metadata.root().entries().empty() && !metadata.root()["v1"].exists()) {
    throw Error{ErrorKind::corrupt, fmt::format("{} has an unknown format", (root.path() / folders.database).native())};
  }

  Store store{folders, listing, LayerFolder{root, folders.content}, snapshots, backend.root()["v1"]["snapshots"]};
  std::vector<ContainerdHolder> holders;
  for (const BoltBucket::Entry& entry : metadata.root()["v1"].entries()) {
    if (entry.bucket.exists()) Namespace{store, entry.key, entry.bucket}.add_holders(holders);
  }
  add_layer(listing, {.root = root.path(),
                      .except = {folders.content + "/blobs", folders.snapshotter + "/snapshots"},
                      .owner = "metadata",
                      .held = true});
  listing.roots.insert(listing.roots.end(), {store.snapshots.root(), store.blobs.root()});
  return holders;
}

}  // namespace headroom
