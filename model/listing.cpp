#include "model/listing.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/error.h"

namespace headroom {
namespace {

constexpr std::array<std::string_view, 14> kItemKinds{
    "image",         "build-cache", "directory",        "unreachable-blobs",
    "cache-tag",     "builder",     "kind-cluster",     "ci-container",
    "gitlab-cache",  "debris",      "anonymous-volume", "build-container",
    "container-log", "pod"};

}  // namespace

std::string to_string(ItemKind kind) { return std::string{kItemKinds.at(static_cast<std::size_t>(kind))}; }

ItemKind parse_item_kind(std::string_view text) {
  const auto* found = std::ranges::find(kItemKinds, text);
  if (found == kItemKinds.end()) throw Error{ErrorKind::corrupt, "\"" + std::string{text} + "\" is no kind of item"};
  return static_cast<ItemKind>(found - kItemKinds.begin());
}

void carry_uses_to_parents(std::vector<Item>& items) {
  // Newest first, so that each item is raised at most once.
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t item) { return items[item].last_used; });
  while (!order.empty()) {
    const Item& child = items[order.back()];
    order.pop_back();
    for (const std::size_t parent : child.parents) {
      if (items[parent].last_used >= child.last_used) continue;
      items[parent].last_used = child.last_used;
      order.push_back(parent);
    }
  }
}

}  // namespace headroom
