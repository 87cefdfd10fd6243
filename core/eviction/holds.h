#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/inventory/inventory.h"

namespace headroom {

/// The age to which `min_age` yields in an emergency.
constexpr Duration kLeastAge = std::chrono::seconds{30};

/// The operator's part in what must stay.
struct KeepRules {
  Duration min_age{};
  std::vector<std::string> pins;
  std::vector<std::string> prune_unpushed;
  std::set<std::string> built_by_jobs;  ///< The ids of images that the next such job would build again.
};

/// Why an item stays.
struct Hold {
  enum class Kind {
    source_unreadable,
    in_use,
    pinned,
    only_copy,
    leased,
    may_fail_a_build,
    young,
    required,  ///< By an item that stays.
  };

  Kind kind = Kind::in_use;
  std::string reason;
  bool yields = false;  ///< It may go in an emergency.
  /// Its age, where that alone keeps the hold from yielding. It then goes only to save a paused job.
  std::optional<Duration> too_young;
};

using Holds = std::vector<std::optional<Hold>>;

/// The hold on each item, if any, at the time of the inventory. `apply_leases` adds those of jobs.
Holds find_holds(const Inventory& inventory, const KeepRules& rules);

/// Extends the holds to the parents of held items. Call it again after adding holds.
void hold_parents(const Inventory& inventory, Holds& holds);

/// The items that have no hold.
std::vector<std::size_t> unheld(const Holds& holds);

}  // namespace headroom
