#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/config/config.h"
#include "core/inventory/inventory.h"
#include "model/hold.h"
#include "model/lease.h"

namespace headroom {

/// What decides, beside the scan, which items must stay.
struct KeepRules {
  Duration min_age{};
  std::vector<std::string> pins;
  std::vector<std::string> prune_unpushed;
  std::set<std::string> built_by_jobs;  ///< The ids of images that the next such job would build again.
  std::vector<Lease> leases;
  std::set<std::size_t> needed;               ///< The items that the work at hand relies on.
  std::optional<std::string> ledger_problem;  ///< Why the pins and leases are not known.
};

/// From the configuration and the ledger. Throws if that cannot be read or has lost pins, which is what stops a prune.
KeepRules read_keep_rules(const Config& config, const Path& state_folder);

/// The firmest hold on each item, as of the inventory's time. Touches neither disk nor clock.
Holds find_holds(const Inventory& inventory, const KeepRules& rules);

/// Every hold on one item, the firmest first. `firmest` is what `find_holds` gave.
std::vector<Hold> all_holds_on(const Inventory& inventory, const KeepRules& rules, const Holds& firmest,
                               std::size_t item);

/// The hold that a pin or a job has on an item `now`, which is after the scan.
std::optional<Hold> hold_since_scan(const Inventory& inventory, const KeepRules& rules, std::size_t item,
                                    TimePoint now);

/// The items that have no hold.
std::vector<std::size_t> unheld(const Holds& holds);

}  // namespace headroom
