#pragma once

#include <optional>
#include <string>

#include "model/listing.h"
#include "store/database.h"

namespace headroom {

/// A listing in the index's tables `sources`, `layers` and `items`. Holds and uses are no part of it.
std::optional<Listing> read_listing(Database& database, const std::string& source);

/// Writes nothing if the stored listing is the same.
void write_listing(Database& database, const std::string& source, const Listing& listing);

}  // namespace headroom
