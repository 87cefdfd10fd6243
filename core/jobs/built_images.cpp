#include "core/jobs/built_images.h"

#include <algorithm>

#include "core/jobs/ownership.h"

namespace headroom {

void note_pushed_images(Ledger& ledger, const Inventory& inventory) {
  if (std::ranges::none_of(inventory.items, &Item::pushed_by_build)) return;
  const std::set<std::string> known = ledger.built_images();
  for (const Item& item : inventory.items) {
    if (item.pushed_by_build && !known.contains(item.id)) ledger.add_built_image(item.id);
  }
}

void note_built_images(Ledger& ledger, const Inventory& inventory, const std::vector<Lease>& leases) {
  for (const Inventory::ItemFacts& item : inventory.items) {
    if (item.restore != Restore::never) continue;
    const auto built_it = [&](const Lease* lease) {
      const auto during = [&](const Claims::Span& span) {
        return item.arrived >= span.from && item.arrived <= span.to;
      };
      return is_named(item, lease->claims.built) && std::ranges::any_of(lease->claims.builds, during) &&
             may_use(lease->user, inventory.sources[item.source].name);
    };
    if (std::ranges::any_of(owners_of(item, item.arrived, leases).leases, built_it)) ledger.add_built_image(item.id);
  }
}

}  // namespace headroom
