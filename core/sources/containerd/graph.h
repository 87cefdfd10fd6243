#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "core/sources/bolt.h"

namespace headroom {

/// What keeps what in one namespace of containerd's metadata, by the rules of its collector. It points into the
/// database.
class ContainerdGraph {
 public:
  enum class Type { blob, snapshot, image, container };

  struct Node {
    Type type = Type::blob;
    std::string_view snapshotter;
    std::string_view key;
    BoltBucket object;
    std::optional<std::size_t> layer;   ///< For the graph's user to set.
    const Node* base = nullptr;         ///< A snapshot's parent, an image's target, a container's snapshot.
    std::vector<const Node*> labelled;  ///< What its labels name, and what names it in a back reference.
  };

  explicit ContainerdGraph(const BoltBucket& name_space);
  ContainerdGraph(const ContainerdGraph&) = delete;
  ContainerdGraph& operator=(const ContainerdGraph&) = delete;

  /// In the order of the database, type by type. None may be added.
  std::vector<Node>& nodes() { return nodes_; }

  /// What a lease lists.
  std::vector<const Node*> leased_by(const BoltBucket& lease) const;
  /// What the labels of any object name.
  std::vector<const Node*> named_by(const BoltBucket& object) const;

 private:
  using Positions = std::unordered_map<std::string_view, std::size_t>;

  void add(Type type, const BoltBucket& objects, std::string_view snapshotter = {});
  /// Null if there is none.
  const Node* find(Type type, std::string_view key, std::string_view snapshotter = {}) const;
  /// The node that a label names, if its key starts with `prefix`.
  const Node* find(const BoltBucket::Entry& label, std::string_view prefix) const;

  std::vector<Node> nodes_;
  std::map<std::pair<Type, std::string_view>, Positions> positions_;  ///< By type and snapshotter.
};

}  // namespace headroom
