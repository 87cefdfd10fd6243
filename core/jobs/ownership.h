#pragma once

#include <set>
#include <vector>

#include "core/eviction/holds.h"
#include "model/lease.h"

namespace headroom {

/// The jobs that something is put down to.
struct Owners {
  std::vector<const Lease*> leases;
  bool known = false;  ///< Their own commands named it. Otherwise they only ran at the time.
};

/// Whose doing it was that an item arrived, or was used, at `time`.
Owners owners_of(const Item& item, TimePoint time, const std::vector<Lease>& leases);
/// Who brought it. Of several jobs that were building then, a cache record is that of the one whose image has it.
Owners makers_of(const Inventory& inventory, const Inventory::ItemFacts& item, const std::vector<Lease>& leases);
Owners owners_of(const ContainerFacts& container, const std::vector<Lease>& leases);

/// Whether one of these names, as a job's commands had them, is the item's.
bool is_named(const Item& item, const std::set<std::string>& names);

/// Whether a job has named the item, or works in it.
bool is_claimed(const Item& item, const Lease& lease);

/// A build looks its bases up a moment before it takes hold of them, and BuildKit before 0.23 fails it if their
/// records go in between.
bool may_be_looking_up(const Item& item, const Lease& lease, TimePoint now);

/// Changes the holds that `find_holds` gave by what jobs hold and have released.
void apply_leases(const Inventory& inventory, const std::vector<Lease>& leases, Duration min_age, Holds& holds);

}  // namespace headroom
