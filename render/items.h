#pragma once

#include <string>
#include <vector>

#include "core/reports/explanation.h"
#include "store/state/ledger.h"

namespace headroom {

/// "0.4s", "3m 12s", "5h 40m"
std::string seconds_text(double seconds);

/// `du`. The text has the first `limit` items, and the sum of the rest.
std::string items_text(const Inventory& inventory, const std::vector<ItemUsage>& items, const Holds& holds,
                       std::size_t limit);
std::string items_json(const Inventory& inventory, const std::vector<ItemUsage>& items, const Holds& holds);

/// `why`, with the earlier removals of that name.
std::string why_text(const Inventory& inventory, const std::vector<Explanation>& explanations,
                     const std::vector<RemovalRecord>& removals);
std::string why_json(const Inventory& inventory, const std::vector<Explanation>& explanations,
                     const std::vector<RemovalRecord>& removals);

}  // namespace headroom
