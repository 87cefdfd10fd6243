#include "core/sources/containerd/store.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "base/error.h"
#include "base/text.h"
#include "core/sources/bolt.h"
#include "core/sources/containerd/graph.h"
#include "core/sources/layer_folder.h"
#include "oci/digest.h"

// Under v1/<namespace>/, the metadata database has:
//   images/<name>/{target/digest, updatedat, labels}    content/blob/<digest>/labels
//   leases/<id>/{labels, content, images, snapshots/<snapshotter>}    containers/<id>/{snapshotKey, image, spec}
//   snapshots/<snapshotter>/<key>/{name, parent, labels}    sandboxes/<id>/labels
//   content/ingests/<name>/{ref, expireat}, where the digest of the ref names the download's folder
// and the snapshotter's own has v1/snapshots/<name>/{id, kind}, where the id names the folder.

namespace headroom {
namespace {

using Kind = ContainerdHolder::Kind;
using Node = ContainerdGraph::Node;
using Type = ContainerdGraph::Type;
using Labels = std::map<std::string, std::string>;

constexpr std::string_view kActiveSnapshot = "\x02";
constexpr std::string_view kExpiryLabel = "containerd.io/gc.expire";

Labels labels_of(const BoltBucket& object) {
  Labels labels;
  for (const BoltBucket::Entry& label : object["labels"].entries()) labels.emplace(label.key, label.value);
  return labels;
}

/// The parts of a store that all namespaces have in common.
struct Store {
  const ContainerdFolders& folders;
  Listing& listing;
  LayerFolder blobs;
  LayerFolder snapshots;
  BoltBucket backend;
  std::unordered_map<std::string_view, std::size_t> blob_layers;
  std::vector<std::string> downloads;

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

  std::size_t add_download(const BoltBucket& object) {
    downloads.push_back(fmt::format("ingest/{}", Digest::of(object.value("ref")).hex()));
    return add_layer(listing, blobs.layer(downloads.back(), "images"));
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

/// Notes in `holder` all that the nodes keep. A `flat` lease follows no labels.
void reach(std::vector<const Node*> named, bool flat, std::string_view snapshotter, ContainerdHolder& holder) {
  std::unordered_set<const Node*> seen;
  while (!named.empty()) {
    const Node* top = named.back();
    named.pop_back();
    if (top != nullptr && top->type == Type::snapshot && top->layer) holder.tops.push_back(*top->layer);
    for (const Node* node = top; node != nullptr && seen.insert(node).second; node = node->base) {
      if (node->type == Type::image) holder.images.emplace_back(node->key);
      // An image can be deleted whatever refers to it, so its layers are not another image's too.
      if (node->type == Type::image && holder.kind == Kind::image) break;
      if (node->type == Type::snapshot && node->snapshotter != snapshotter)
        holder.other_snapshotter = node->snapshotter;
      if (node->layer) holder.layers.push_back(*node->layer);
      if (!flat) named.insert(named.end(), node->labelled.begin(), node->labelled.end());
    }
  }
}

/// What an image or a container names, with its base last, so that `reach` begins there.
std::vector<const Node*> named_by(const Node& root) {
  std::vector<const Node*> named = root.labelled;
  named.push_back(root.base);
  return named;
}

std::vector<std::string> sources_of(const BoltBucket& blob) {
  constexpr std::string_view kPrefix = "containerd.io/distribution.source.";
  std::vector<std::string> sources;
  for (const BoltBucket::Entry& label : blob["labels"].entries()) {
    if (!label.key.starts_with(kPrefix)) continue;
    std::string host{label.key.substr(kPrefix.size())};
    if (std::ranges::count(host, ':') > 1) host = fmt::format("[{}]", host);
    for (const std::string_view path : split(label.value, ',')) sources.push_back(fmt::format("{}/{}", host, path));
  }
  return sources;
}

/// Docker names a container's lease and snapshot by its id, and puts a snapshot "<id>-init" beneath.
bool is_docker_container(std::string_view lease, const std::vector<const Node*>& leased) {
  return std::ranges::any_of(leased, [&](const Node* node) {
    return node != nullptr && node->key.starts_with(lease) && node->key.substr(lease.size()) == "-init";
  });
}

bool has_expired(const BoltBucket& lease) {
  return parse_rfc3339(lease["labels"].value(kExpiryLabel)).value_or(TimePoint::max()) < wall_time();
}

TimePoint time_of(const BoltBucket& object, std::string_view key) {
  return decode_go_time(object.value(key)).value_or(TimePoint{});
}

void add_namespace(Store& store, std::string_view name, const BoltBucket& bucket,
                   std::vector<ContainerdHolder>& holders) {
  ContainerdGraph graph{bucket};
  for (Node& node : graph.nodes()) {
    if (node.type == Type::blob) node.layer = store.add_blob(node.key, node.object);
    if (node.snapshotter == store.folders.snapshotter_name) node.layer = store.add_snapshot(node.key, node.object);
  }
  const auto add = [&](Kind kind, std::string_view key, const BoltBucket& object,
                       std::vector<const Node*> named) -> auto& {
    ContainerdHolder& holder =
        holders.emplace_back(ContainerdHolder{kind, std::string{name}, std::string{key}, labels_of(object)});
    reach(std::move(named), kind == Kind::lease && holder.labels.contains("containerd.io/gc.flat"),
          store.folders.snapshotter_name, holder);
    return holder;
  };

  std::unordered_map<std::string_view, std::size_t> downloads;
  for (const BoltBucket::Entry& download : bucket["content"]["ingests"].entries()) {
    downloads[download.key] = store.add_download(download.bucket);
    if (time_of(download.bucket, "expireat") <= wall_time()) continue;
    ContainerdHolder& unleased = add(Kind::marked, download.key, {}, {});
    unleased.layers = {downloads[download.key]};
    unleased.download = download.key;
  }
  for (const BoltBucket::Entry& lease : bucket["leases"].entries()) {
    if (has_expired(lease.bucket)) continue;
    const std::vector<const Node*> leased = graph.leased_by(lease.bucket);
    ContainerdHolder& holder = add(Kind::lease, lease.key, lease.bucket, leased);
    holder.updated = time_of(lease.bucket, "createdat");
    holder.is_docker_container = is_docker_container(lease.key, leased);
    for (const BoltBucket::Entry& download : lease.bucket["ingests"].entries()) {
      if (!downloads.contains(download.key)) continue;
      holder.layers.push_back(downloads.at(download.key));
      holder.download = download.key;
    }
    for (const Node* node : holder.is_transfer_lease() ? leased : std::vector<const Node*>{}) {
      if (node != nullptr) holder.last_added = std::max(holder.last_added, time_of(node->object, "createdat"));
    }
  }
  for (const BoltBucket::Entry& sandbox : bucket["sandboxes"].entries()) {
    add(Kind::marked, sandbox.key, sandbox.bucket, graph.named_by(sandbox.bucket)).cri_sandbox =
        sandbox.bucket["extensions"].value("metadata");
  }
  for (const Node& node : graph.nodes()) {
    if (node.type == Type::image) {
      ContainerdHolder& image = add(Kind::image, node.key, node.object, named_by(node));
      image.target = node.object["target"].value("digest");
      image.updated = time_of(node.object, "updatedat");
      if (node.base != nullptr) image.sources = sources_of(node.base->object);
    } else if (node.type == Type::container) {
      ContainerdHolder& container = add(Kind::container, node.key, node.object, named_by(node));
      container.target = node.object.value("image");
      container.spec = node.object.value("spec");
      container.cri_sandbox = node.object["extensions"].value("io.cri-containerd.sandbox.metadata");
      container.updated = time_of(node.object, "createdat");
    } else if (!node.object["labels"].value("containerd.io/gc.root").empty()) {
      add(Kind::marked, node.key, {}, {&node});
    }
  }
}

}  // namespace

bool ContainerdHolder::expires() const { return labels.contains(std::string{kExpiryLabel}); }

bool ContainerdHolder::is_lapsed_build_lease(bool building) const {
  return !building && kind == Kind::lease && labels.contains("buildkit/lease.temporary") && expires();
}

bool ContainerdHolder::is_transfer_lease() const {
  // The client library makes up the name: nanoseconds, a dash, and four random characters.
  const auto is_usual = [](const auto& label) {
    return label.first == kExpiryLabel || label.first == "moby/prune.images" || label.first == "moby.lease/temporary";
  };
  return kind == Kind::lease && matches_pattern("[0-9]*-????", name) && expires() &&
         std::ranges::all_of(labels, is_usual);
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
    if (entry.bucket.exists()) add_namespace(store, entry.key, entry.bucket, holders);
  }
  Layer rest{.root = root.path(),
             .except = {folders.content + "/blobs", folders.snapshotter + "/snapshots"},
             .owner = "metadata",
             .held = true};
  for (const std::string& download : store.downloads) rest.except.push_back(Path{folders.content} / download);
  add_layer(listing, std::move(rest));
  listing.roots.insert(listing.roots.end(), {store.snapshots.root(), store.blobs.root()});
  return holders;
}

}  // namespace headroom
