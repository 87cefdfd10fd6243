#pragma once

#include "core/expand/spare.h"
#include "core/host/host.h"
#include "core/inventory/accounts.h"
#include "os/resources.h"

namespace headroom {

struct Status {
  Inventory inventory;
  std::vector<Account> accounts = draw_accounts(inventory);
  Resources resources = read_resources();
  std::vector<Lease> jobs;    ///< Those that run or wait.
  std::vector<Pause> pauses;  ///< Of the last day.
  std::optional<SpareRoom> spare;
};

/// Scans, and also shows the filesystem of `folder`. A ledger that is not there yet is not made.
Status find_status(Host& host, const Path& folder);

}  // namespace headroom
