#include "core/sources/containerd/graph.h"

namespace headroom {

ContainerdGraph::ContainerdGraph(const BoltBucket& name_space) {
  add(Type::blob, name_space["content"]["blob"]);
  for (const BoltBucket::Entry& each : name_space["snapshots"].entries()) add(Type::snapshot, each.bucket, each.key);
  add(Type::image, name_space["images"]);
  add(Type::container, name_space["containers"]);

  for (Node& node : nodes_) {
    const BoltBucket& object = node.object;
    if (node.type == Type::snapshot) node.base = find(Type::snapshot, object.value("parent"), node.snapshotter);
    if (node.type == Type::image) node.base = find(Type::blob, object["target"].value("digest"));
    if (node.type == Type::container)
      node.base = find(Type::snapshot, object.value("snapshotKey"), object.value("snapshotter"));
    for (BoltBucket::Entry label : object["labels"].entries()) {
      if (const Node* named = find(label, "containerd.io/gc.ref.")) node.labelled.push_back(named);
      if (const Node* owner = find(label, "containerd.io/gc.bref."))
        nodes_[owner - nodes_.data()].labelled.push_back(&node);
      // The value is CONDITION|KEY. Once that fails, the collector soon removes the snapshot.
      label.value.remove_prefix(label.value.find('|') + 1);
      if (const Node* named = find(label, "containerd.io/gc.cond.")) node.labelled.push_back(named);
    }
  }
}

void ContainerdGraph::add(Type type, const BoltBucket& objects, std::string_view snapshotter) {
  Positions& positions = positions_[{type, snapshotter}];
  for (const BoltBucket::Entry& entry : objects.entries()) {
    positions[entry.key] = nodes_.size();
    nodes_.push_back({type, snapshotter, entry.key, entry.bucket});
  }
}

const ContainerdGraph::Node* ContainerdGraph::find(Type type, std::string_view key,
                                                   std::string_view snapshotter) const {
  const auto positions = positions_.find({type, snapshotter});
  if (positions == positions_.end()) return nullptr;
  const auto found = positions->second.find(key);
  return found == positions->second.end() ? nullptr : &nodes_[found->second];
}

const ContainerdGraph::Node* ContainerdGraph::find(const BoltBucket::Entry& label, std::string_view prefix) const {
  if (!label.key.starts_with(prefix)) return nullptr;
  // TYPE[.ANY][/ANY], or snapshot.SNAPSHOTTER[/ANY]
  const std::string_view rest = label.key.substr(prefix.size(), label.key.find('/', prefix.size()) - prefix.size());
  const std::string_view type = rest.substr(0, rest.find('.'));
  if (type == "snapshot") return find(Type::snapshot, label.value, rest.substr(rest.find('.') + 1));
  if (type == "content") return find(Type::blob, label.value);
  if (type == "image") return find(Type::image, label.value);
  return type == "container" ? find(Type::container, label.value) : nullptr;
}

std::vector<const ContainerdGraph::Node*> ContainerdGraph::leased_by(const BoltBucket& lease) const {
  std::vector<const Node*> found;
  for (const BoltBucket::Entry& image : lease["images"].entries()) found.push_back(find(Type::image, image.key));
  for (const BoltBucket::Entry& blob : lease["content"].entries()) found.push_back(find(Type::blob, blob.key));
  for (const BoltBucket::Entry& snapshotter : lease["snapshots"].entries()) {
    for (const BoltBucket::Entry& snapshot : snapshotter.bucket.entries())
      found.push_back(find(Type::snapshot, snapshot.key, snapshotter.key));
  }
  return found;
}

std::vector<const ContainerdGraph::Node*> ContainerdGraph::named_by(const BoltBucket& object) const {
  std::vector<const Node*> found;
  for (const BoltBucket::Entry& label : object["labels"].entries())
    found.push_back(find(label, "containerd.io/gc.ref."));
  return found;
}

}  // namespace headroom
