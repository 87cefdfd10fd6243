#include "core/inventory/history_blobs.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "model/file_group.h"

namespace headroom {
namespace {

/// A new build has only the latest group measured again.
constexpr Duration kGroupedWithin = std::chrono::minutes{5};

/// The stamp of an engine's blob is the time at which it came.
std::optional<std::uint64_t> period_of(const Layer& layer) {
  if (layer.form != LayerForm::blob || !layer.held || layer.owner != "metadata" || layer.estimate) return std::nullopt;
  const std::optional<std::uint64_t> nanos = parse_unsigned(layer.stamp);
  return nanos ? std::optional{*nanos / std::chrono::nanoseconds{kGroupedWithin}.count()} : std::nullopt;
}

Layer joined(const std::string& root, std::vector<std::string> paths) {
  std::size_t names = 0;
  for (const std::string& path : paths) names += std::hash<std::string>{}(path);
  Layer layer{.root = root, .path = paths.front(), .owner = "metadata", .stamp = std::to_string(names), .held = true};
  layer.group = std::make_shared<FileGroup>(FileGroup{std::move(paths)});
  return layer;
}

void group_blobs(Listing& listing, const std::multiset<std::string>& roots) {
  std::vector<bool> in_item(listing.layers.size());
  for (const Item& item : listing.items) {
    for (const std::size_t layer : item.layers) in_item.at(layer) = true;
  }
  std::map<std::pair<std::string, std::uint64_t>, std::vector<std::string>> groups;
  std::vector<Layer> kept;
  std::vector<std::size_t> positions(listing.layers.size());
  for (std::size_t i = 0; i < listing.layers.size(); ++i) {
    Layer& layer = listing.layers[i];
    const std::optional<std::uint64_t> period = in_item[i] ? std::nullopt : period_of(layer);
    if (period && roots.count(layer.root) <= 1) {
      groups[{layer.root, *period}].push_back(std::move(layer.path));
    } else {
      positions[i] = kept.size();
      kept.push_back(std::move(layer));
    }
  }
  for (auto& [key, paths] : groups) kept.push_back(joined(key.first, std::move(paths)));
  listing.layers = std::move(kept);
  for (Item& item : listing.items) {
    for (std::size_t& layer : item.layers) layer = positions[layer];
  }
}

}  // namespace

void group_history_blobs(const std::vector<Listing*>& listings) {
  std::multiset<std::string> roots;
  for (const Listing* listing : listings) {
    std::set<std::string> own;
    for (const Layer& layer : listing->layers) {
      if (layer.form == LayerForm::blob) own.insert(layer.root);
    }
    roots.merge(own);
  }
  for (Listing* listing : listings) {
    if (std::ranges::any_of(listing->layers, [](const Layer& layer) { return period_of(layer).has_value(); }))
      group_blobs(*listing, roots);
  }
}

}  // namespace headroom
