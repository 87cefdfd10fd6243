#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/eviction/holds.h"
#include "model/lease.h"

namespace headroom {

/// The chances of a job that waits for room.
struct Outlook {
  std::map<Path, Space> wanted;        ///< By mount: its need and all reservations.
  std::map<Path, Space> prunable;      ///< Likewise, with `min_age` yielding.
  bool prune_suffices = true;          ///< A prune would get it in now, with `min_age` yielding.
  bool hopeful = true;                 ///< It would get in once the running jobs have ended.
  std::vector<std::string> shortages;  ///< The figures, and the largest owners.
};

Outlook find_outlook(const Inventory& inventory, const Holds& holds, const std::vector<Lease>& leases,
                     std::int64_t waiting);

std::vector<Lease> as_if_admitted(std::vector<Lease> leases, std::int64_t id);

}  // namespace headroom
