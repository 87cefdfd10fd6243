#pragma once

#include <set>
#include <vector>

#include "core/inventory/inventory.h"
#include "model/lease.h"

namespace headroom {

/// The jobs that something is put down to.
struct Owners {
  std::vector<const Lease*> leases;
  bool known = false;  ///< Their own commands named it. Otherwise they only ran at the time.
};

/// Whether the job ran at a time that an engine has noted, and whether one of its builds did.
bool ran_at(const Lease& lease, TimePoint time);
bool built_at(const Lease& lease, TimePoint time);

/// Whose doing it was that an item arrived, or was used, at `time`.
Owners owners_of(const Item& item, TimePoint time, const std::vector<Lease>& leases);
/// Who brought it. Of several jobs that were building then, a cache record is that of the one whose image has it.
Owners makers_of(const Inventory& inventory, const Inventory::ItemFacts& item, const std::vector<Lease>& leases);
Owners owners_of(const ContainerFacts& container, const std::vector<Lease>& leases);

/// Whether one of these names, as a job's commands had them, is the item's.
bool is_named(const Item& item, const std::set<std::string>& names);

/// Whether a job has named the item, or works in it.
bool is_claimed(const Item& item, const Lease& lease);

/// What the jobs have had to do with one item.
class JobTies {
 public:
  JobTies(const Inventory& inventory, const Inventory::ItemFacts& item, const std::vector<Lease>& leases);

  /// A job that has not ended, and has named, made or used it. One that waits for room counts too.
  const Lease* holder(TimePoint now) const;
  /// A job that still runs, and may or may not have made or used it.
  const Lease* possible_user() const;
  /// A job has given it up, as it may where no other job has had a part in it.
  bool is_released() const;
  bool is_of_one_ended_job() const;

 private:
  const Item& item_;
  const std::vector<Lease>& leases_;
  Owners makers_;
  Owners users_;
};

}  // namespace headroom
