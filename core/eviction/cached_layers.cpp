#include "core/eviction/cached_layers.h"

#include <algorithm>
#include <unordered_map>

#include "model/file_group.h"

namespace headroom {
namespace {

/// Bytes on disk per second for a pull from the agent's registry, as benchmarks/registry.cpp finds it.
constexpr double kRestoreRate = 70e6;

struct Copy {
  const CachedCopy* facts = nullptr;
  std::size_t layer = 0;
  double seconds = 0;  ///< What the engines' layers that it stands for take without it.
};

class Matcher {
 public:
  Matcher(const Inventory& inventory, std::vector<RestoreTime>& times)
      : inventory_{inventory}, times_{times}, matched_(times.size()) {
    for (std::size_t i = 0; i < inventory.layers.size(); ++i) {
      const Inventory::LayerFacts& layer = inventory.layers[i];
      if (!layer.group || inventory.sources[layer.source.value()].problem) continue;
      for (const CachedCopy& copy : layer.group->copies) {
        by_content_[copy.digest] = copies_.size();
        if (!copy.chain.empty()) by_content_[copy.chain] = copies_.size();
        copies_.push_back({&copy, i});
      }
    }
  }

  std::vector<CachedLayerPair> run() && {
    if (copies_.empty()) return {};
    for (std::size_t layer = 0; layer < times_.size(); ++layer) {
      Copy* const copy = copy_of(layer);
      if (copy != nullptr && copy->facts->mirrored && times_[layer].pulled) match(layer, *copy);
    }
    for (const Item& item : inventory_.items) {
      if (item.kind == ItemKind::build_cache) match_record(item);
    }
    price_last_copies();
    return std::move(pairs_);
  }

 private:
  Copy* copy_of(std::size_t layer) {
    const auto found = by_content_.find(inventory_.layers[layer].content);
    return found == by_content_.end() ? nullptr : &copies_[found->second];
  }

  /// A step's folder has no name that the cache knows, but a builder keeps the blob that it has exported beside it.
  void match_record(const Item& record) {
    const auto is_own = [&](std::size_t layer) {
      return std::ranges::none_of(record.parents, [&](std::size_t parent) {
        return std::ranges::count(inventory_.items[parent].layers, layer) > 0;
      });
    };
    const auto exported = std::ranges::find_if(record.layers, [&](std::size_t layer) {
      const Copy* const copy = copy_of(layer);
      return copy != nullptr && copy->facts->exported && is_own(layer);
    });
    if (exported == record.layers.end()) return;
    for (const std::size_t layer : record.layers) {
      if (is_own(layer)) match(layer, *copy_of(*exported));
    }
  }

  void match(std::size_t layer, Copy& copy) {
    if (matched_[layer]) return;
    matched_[layer] = true;
    pairs_.push_back({layer, copy.layer});
    copy.seconds += times_[layer].seconds;
    const double restore = inventory_.layers[layer].size.bytes.real() / kRestoreRate;
    if (restore < times_[layer].seconds) times_[layer] = {restore, true, false};
  }

  /// A step that came from the cache was timed as it came, so no measured time lowers the assumed one.
  void price_last_copies() {
    std::unordered_map<std::size_t, double> seconds;
    for (const Copy& copy : copies_)
      seconds[copy.layer] += std::max(copy.seconds, assumed_seconds_for_blob(copy.facts->size, !copy.facts->built));
    for (const auto& [layer, sum] : seconds) times_[layer] = {sum, times_[layer].pulled, false};
  }

  const Inventory& inventory_;
  std::vector<RestoreTime>& times_;
  std::vector<Copy> copies_;
  std::unordered_map<std::string_view, std::size_t> by_content_;  ///< By digest, and by chain ID.
  std::vector<bool> matched_;
  std::vector<CachedLayerPair> pairs_;
};

}  // namespace

std::vector<CachedLayerPair> allow_for_cache(const Inventory& inventory, std::vector<RestoreTime>& times) {
  return Matcher{inventory, times}.run();
}

}  // namespace headroom
