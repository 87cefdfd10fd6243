#pragma once

#include <map>
#include <string>
#include <vector>

#include "store/index.h"

namespace headroom {

/// Adds to the index the uses that a source's items show, and those `reported` by name or id. An item with no known
/// use counts as used `now`, when it is first seen.
void record_uses(Index& index, const std::string& source, const std::vector<Item>& items,
                 const std::map<std::string, TimePoint>& reported, TimePoint now);

/// Gives the items the uses that the index remembers.
void recall_uses(Index& index, const std::string& source, std::vector<Item>& items);

/// Using an item uses its parents, though BuildKit marks only the last step of a build that it had cached.
void carry_uses_to_parents(std::vector<Item>& items);

/// The latest use of `item` among those reported by name or id.
std::optional<TimePoint> reported_use(const Item& item, const std::map<std::string, TimePoint>& reported);

}  // namespace headroom
