#include <algorithm>
#include <unordered_map>

#include "core/inventory/scan_steps.h"
#include "os/mounts.h"

namespace headroom {
namespace {

std::string place_of(const Layer& layer) { return layer.path.empty() ? layer.root : layer.key(); }

class Nesting {
 public:
  explicit Nesting(Inventory& inventory) : inventory_{inventory} {
    // A snapshot or a blob has nothing of another source in it.
    for (std::size_t i = 0; i < inventory.layers.size(); ++i) {
      if (inventory.layers[i].form == LayerForm::other) outers_.emplace(place_of(inventory.layers[i]), i);
    }
    for (std::size_t item = 0; item < inventory.items.size(); ++item) {
      for (const std::size_t layer : inventory.items[item].layers) {
        if (inventory.layers[layer].form == LayerForm::other && inventory.layers[layer].stamp.empty()) {
          holders_[layer].push_back(item);
        }
      }
    }
  }

  void separate(std::size_t inner) {
    const std::string place = place_of(inventory_.layers[inner]);
    const auto [first, last] = layers_around(place);
    for (auto outer = first; outer != last; ++outer) {
      Inventory::LayerFacts& layer = inventory_.layers[outer->second];
      if (layer.source != inventory_.layers[inner].source) leave_out(layer, place);
      for (const std::size_t item : holders_[outer->second]) {
        if (inventory_.items[item].source != inventory_.layers[inner].source) restrain(item, inner);
      }
    }
  }

 private:
  /// Several sources can list one place: a scratch folder may be an engine's very root.
  using Outers = std::unordered_multimap<std::string, std::size_t>;

  std::pair<Outers::const_iterator, Outers::const_iterator> layers_around(std::string place) const {
    while (place.find('/') != std::string::npos) {
      place.resize(place.rfind('/'));
      if (outers_.contains(place)) return outers_.equal_range(place);
    }
    return {outers_.end(), outers_.end()};
  }

  static void leave_out(Layer& outer, const std::string& place) {
    const std::string relative = Path{place}.lexically_relative(outer.root);
    const auto covers = [&](const std::string& left_out) { return lies_in(relative, left_out); };
    if (std::ranges::none_of(outer.except, covers)) outer.except.push_back(relative);
  }

  void restrain(std::size_t position, std::size_t inner) {
    Inventory::ItemFacts& item = inventory_.items[position];
    Inventory::LayerFacts& layer = inventory_.layers[inner];
    if (item.kind != ItemKind::builder || !layer.source ||
        !inventory_.sources[*layer.source].is(SourceKind::Role::builder)) {
      item.contains = layer.source ? inventory_.sources[*layer.source].name : "headroom";
      return;
    }
    item.layers.push_back(inner);
    layer.held = false;
    for (Inventory::ItemFacts& record : inventory_.items) {
      if (record.source == layer.source) record.parents.push_back(position);
    }
  }

  Inventory& inventory_;
  Outers outers_;
  std::unordered_map<std::size_t, std::vector<std::size_t>> holders_;
};

void find_homes(Inventory& inventory) {
  for (const Inventory::LayerFacts& layer : inventory.layers) {
    if (!layer.source || (!layer.path.empty() && layer.except.empty())) continue;
    const Inventory::SourceFacts& source = inventory.sources[*layer.source];
    if (!source.is(SourceKind::Role::scratch)) inventory.homes.emplace(real_path(place_of(layer)), source.name);
  }
  for (const Inventory::SourceFacts& source : inventory.sources) {
    for (const Path& root : source.problem ? source.roots : std::vector<Path>{})
      inventory.unread_roots.emplace(real_path(root), source.name);
  }
}

}  // namespace

void separate_nested_sources(Inventory& inventory, const Path& state_folder) {
  Nesting nesting{inventory};
  for (std::size_t layer = 0; layer < inventory.layers.size(); ++layer) nesting.separate(layer);
  inventory.state_folder = real_path(state_folder);
  find_homes(inventory);
}

}  // namespace headroom
