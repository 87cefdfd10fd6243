#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "model/listing.h"

namespace headroom {

/// Every word by which a job's command or an engine's event can mean this item, as `familiar_name` gives it.
std::vector<std::string> words_for(const Item& item);

/// Whether a pin's or a command's pattern means this item: by a name, with or without Docker's implied parts, by a
/// digest, or by its id or twelve or more digits of it.
bool names_item(const std::string& pattern, const Item& item);

/// The label in an image's configuration that names the repository of its sources. Empty if it has none.
std::string source_label_in(const Json& configuration);

/// "acme/web" for a repository's URL in any of Git's forms. Empty for other text.
std::string project_at(std::string_view url);

/// The latest use of `item` among those reported by name or id.
std::optional<TimePoint> reported_use(const Item& item, const std::map<std::string, TimePoint>& reported);

}  // namespace headroom
