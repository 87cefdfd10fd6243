#pragma once

#include <vector>

#include "core/eviction/policy.h"
#include "core/inventory/usage.h"

namespace headroom {

/// A growing set of items to remove, in which no item is without its children.
///
/// It grows by groups: the holders of one chunk, with all that requires them. So a base that three images share is
/// weighed with all three, and an image with the cache records that hold the same layers.
class Selection {
 public:
  Selection(const Inventory& inventory, const Usage& usage, const Policy& policy);

  /// Adds the groups of `allowed` items that lose least for what they free, until `target` is freed or none helps.
  /// With an item, `allowed` must have its children. If `wanted` is given, groups are added only for the chunks in it.
  void grow(const std::vector<bool>& allowed, const Spaces& target, const std::vector<bool>& wanted = {});

  /// Puts back, latest first, every item without which `target` is still freed.
  void trim(const Spaces& target);

  /// In the order in which they were added, which has children before their parents.
  const std::vector<std::size_t>& items() const { return order_; }
  /// The same number for items that were added together.
  std::size_t group_of_item(std::size_t item) const { return added_for_[item]; }
  const Spaces& freed() const { return tally_.freed(); }
  bool frees(std::size_t chunk) const { return tally_.is_free(chunk); }

 private:
  using Group = std::vector<std::size_t>;

  /// The items of `start` and all reached over `edges`, as far as their removal is `removed`, each after those it
  /// reaches. The result lasts until the next call.
  const Group& closure(std::span<const std::size_t> start, const Lists& edges, bool removed);
  const Group& group_of(std::size_t chunk) { return closure(usage_.chunks()[chunk].holders, children_, false); }
  /// The loss for each part of `missing` that the group frees; nothing if it frees none.
  std::optional<double> price(const Group& group, const Spaces& missing);
  /// Grows until one more of the figures in `target` is met. False if nothing more helps.
  bool grow_once(const std::vector<std::size_t>& candidates, const Spaces& target);

  const Usage& usage_;
  const Policy& policy_;
  Usage::Tally tally_;
  Lists parents_;
  Lists children_;
  std::vector<std::size_t> order_;
  std::vector<std::size_t> added_for_;  ///< The chunk for whose sake each item was added.
  std::vector<std::uint32_t> visited_;  ///< The number of the last closure that met each item.
  std::uint32_t closures_ = 0;
  Group found_;
  std::vector<std::pair<std::size_t, std::size_t>> path_;  ///< An item, and how many of its edges were followed.
  std::vector<std::size_t> freed_chunks_;
};

/// What `freed` lacks of `target`, by filesystem.
Spaces missing_of(const Spaces& target, const Spaces& freed);

}  // namespace headroom
