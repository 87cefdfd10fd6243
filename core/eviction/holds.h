#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/inventory/inventory.h"

namespace headroom {

/// The operator's part in what must stay.
struct KeepRules {
  Duration min_age{};
  std::vector<std::string> pins;
  std::vector<std::string> prune_unpushed;
  std::set<std::string> built_by_jobs;  ///< The ids of images that the next such job would build again.
};

/// The hold on each item, if any, at the time of the inventory. `apply_leases` adds those of jobs.
Holds find_holds(const Inventory& inventory, const KeepRules& rules);

/// Extends the holds to the parents of held items. Call it again after adding holds.
void hold_parents(const Inventory& inventory, Holds& holds);

/// The items that have no hold.
std::vector<std::size_t> unheld(const Holds& holds);

}  // namespace headroom
