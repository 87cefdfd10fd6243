#include "core/inventory/shares.h"

#include <algorithm>
#include <map>

namespace headroom {
namespace {

/// Where a layer's extent begins or ends.
struct Edge {
  std::size_t filesystem;
  std::uint64_t address;
  bool begins;
  std::size_t layer;

  auto operator<=>(const Edge&) const = default;
};

struct Links {
  std::vector<std::size_t> layers;
  Bytes size;
  std::uint32_t found = 0;
  std::uint32_t total = 0;
};

}  // namespace

Sharing find_shares(const std::vector<Inventory::LayerFacts>& layers, const std::vector<Measurement>& measurements) {
  std::vector<Edge> edges;
  std::map<std::pair<std::size_t, std::uint64_t>, Links> inodes;
  for (std::size_t layer = 0; layer < layers.size(); ++layer) {
    const std::size_t filesystem = layers[layer].filesystem;
    for (const SharedRange& range : measurements[layer].shared) {
      if (range.kind == SharedRange::Kind::extent) {
        edges.push_back({filesystem, range.start, true, layer});
        edges.push_back({filesystem, range.start + range.length.count, false, layer});
        continue;
      }
      Links& links = inodes[{filesystem, range.start}];
      links.layers.push_back(layer);
      links.size = range.length;
      links.found += range.links_here;
      links.total = std::max(links.total, range.links_here + range.links_elsewhere);
    }
  }

  Sharing sharing{.unmatched = std::vector<bool>(layers.size())};
  std::map<std::pair<std::vector<std::size_t>, bool>, Space> sums;
  for (const auto& [inode, links] : inodes) {
    const bool held = links.found < links.total;
    sums[{links.layers, held}] += {links.size, 1};
    for (const std::size_t layer : links.layers) sharing.unmatched[layer] = sharing.unmatched[layer] || held;
  }

  // An extent that only one layer is known to have counts as that layer's own: its other holder has been removed.
  std::ranges::sort(edges);
  std::vector<std::size_t> open;
  std::uint64_t previous = 0;
  for (const Edge& edge : edges) {
    if (edge.address > previous && open.size() == 1) sharing.unmatched[open.front()] = true;
    if (edge.address > previous && open.size() > 1) sums[{open, false}].bytes += Bytes{edge.address - previous};
    previous = edge.address;
    const auto place = std::ranges::lower_bound(open, edge.layer);
    if (edge.begins) {
      open.insert(place, edge.layer);
    } else if (place != open.end()) {
      open.erase(place);
    }
  }

  for (const auto& [key, size] : sums) sharing.shares.push_back({key.first, size, key.second});
  return sharing;
}

}  // namespace headroom
