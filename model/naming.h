#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/listing.h"

namespace headroom {

/// Every word by which a job's command or an engine's event can mean this item, as `familiar_name` gives it.
std::vector<std::string> words_for(const Item& item);

/// Whether a pin's or a command's pattern means this item: by a name, with or without Docker's implied parts, by a
/// digest, or by its id or twelve or more digits of it.
bool names_item(const std::string& pattern, const Item& item);

/// The latest use of `item` among those reported by name or id.
std::optional<TimePoint> reported_use(const Item& item, const std::map<std::string, TimePoint>& reported);

}  // namespace headroom
