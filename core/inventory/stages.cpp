#include <algorithm>

#include "core/inventory/lists.h"
#include "core/inventory/scan_steps.h"

namespace headroom {

void link_records_to_images(Inventory& inventory) {
  std::vector<Inventory::ItemFacts>& items = inventory.items;
  const Lists images_with{inventory.layers.size(), [&](const auto& add) {
                            for (std::size_t i = 0; i < items.size(); ++i) {
                              if (items[i].kind != ItemKind::image) continue;
                              for (const std::size_t layer : items[i].layers) add(layer, i);
                            }
                          }};
  for (Inventory::ItemFacts& record : items) {
    if (record.kind != ItemKind::build_cache) continue;
    for (const std::size_t layer : record.layers) {
      const auto has_it = [&](std::size_t parent) { return std::ranges::count(items[parent].layers, layer) > 0; };
      if (images_with[layer].empty() || std::ranges::any_of(record.parents, has_it)) continue;
      std::ranges::copy(images_with[layer], std::back_inserter(record.images));
    }
    std::ranges::sort(record.images);
    record.images.erase(std::unique(record.images.begin(), record.images.end()), record.images.end());
  }
}

}  // namespace headroom
