#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "core/eviction/plan.h"
#include "core/host/host.h"

namespace headroom {

struct Execution {
  std::vector<RemovalRecord> removed;
  std::vector<RemovalRecord> left;  ///< With why each was left as its reason.
  std::vector<std::string> warnings;
};

/// Carries out a plan made from the host's last scan, and returns once the filesystems show the result. Each source
/// rechecks its items; one that fails costs only its own. Ballast is released as needed, and not put back.
Execution execute(const PrunePlan& plan, const Inventory& inventory, Host& host, const std::stop_token& stop);

/// A step as the history and the output have it.
RemovalRecord record_of(const PrunePlan::Step& step, const Inventory& inventory);

}  // namespace headroom
