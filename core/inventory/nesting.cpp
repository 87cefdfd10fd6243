#include "core/inventory/nesting.h"

#include <algorithm>
#include <unordered_map>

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
      item.hold = in_use("it holds data of " + (layer.source ? inventory_.sources[*layer.source].name : "headroom"));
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

/// The top folders of all sources but directories, with whose they are.
std::unordered_map<std::string, std::string> homes_of_sources(const Inventory& inventory) {
  std::unordered_map<std::string, std::string> homes;
  for (const Inventory::LayerFacts& layer : inventory.layers) {
    if (!layer.source || (!layer.path.empty() && layer.except.empty())) continue;
    const Inventory::SourceFacts& source = inventory.sources[*layer.source];
    if (!source.is(SourceKind::Role::scratch)) homes.emplace(real_path(place_of(layer)), source.name);
  }
  for (const Inventory::FilesystemFacts& filesystem : inventory.filesystems) {
    for (const Path& root : filesystem.engine_roots) homes.emplace(real_path(root), "an engine");
  }
  return homes;
}

/// A pattern that is too wide reaches into an engine's root, a layout or the state folder.
void hold_trespassers(Inventory& inventory, const Path& state_folder) {
  if (std::ranges::count(inventory.items, ItemKind::directory, &Item::kind) == 0) return;
  const auto homes = homes_of_sources(inventory);
  const Path state = real_path(state_folder);
  for (Item& item : inventory.items) {
    if (item.kind != ItemKind::directory) continue;
    if (Path{item.id}.parent_path() == state) item.hold = in_use("it lies in headroom's state folder");
    for (Path place = item.id; !item.hold && place.has_relative_path(); place = place.parent_path()) {
      if (const auto home = homes.find(place); home != homes.end())
        item.hold = in_use("it lies in the data of " + home->second);
    }
  }
}

/// A container that is not running has no mount that the kernel would show. Its paths are not resolved, as one on a
/// dead network filesystem would hang the scan.
void hold_bound_folders(Inventory& inventory) {
  std::unordered_map<std::string, Item*> folders;
  for (Item& item : inventory.items) {
    if (item.kind == ItemKind::directory && !item.hold) folders.emplace(item.id, &item);
  }
  if (folders.empty()) return;
  for (const Inventory::SourceFacts& source : inventory.sources) {
    for (const ContainerFacts& container : source.containers) {
      for (const Path& mounted : container.mounts) {
        for (Path place = mounted.lexically_normal(); place.has_relative_path(); place = place.parent_path()) {
          if (const auto folder = folders.find(place); folder != folders.end())
            folder->second->hold = in_use("mounted by container " + container.name);
        }
      }
    }
  }
}

}  // namespace

void separate_nested_sources(Inventory& inventory, const Path& state_folder) {
  Nesting nesting{inventory};
  for (std::size_t layer = 0; layer < inventory.layers.size(); ++layer) nesting.separate(layer);
  hold_trespassers(inventory, state_folder);
  hold_bound_folders(inventory);
}

}  // namespace headroom
