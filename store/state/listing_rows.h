#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "model/listing.h"
#include "store/database.h"

namespace headroom {

/// A listing in the index's tables `sources`, `layers` and `items`. Holds and uses are no part of it.
std::optional<Listing> read_listing(Database& database, const std::string& source);

/// Writes nothing if the stored listing is the same.
void write_listing(Database& database, const std::string& source, const Listing& listing);

/// What an engine needs of the rest of the disk, also while it is down.
struct EngineRecord {
  std::set<std::string> roots;
  std::map<std::string, std::string> mounted;  ///< What its containers mount, with the name of one.

  bool operator==(const EngineRecord&) const = default;
};

/// By the source's name.
using EngineRecords = std::map<std::string, EngineRecord>;

EngineRecords read_engines(Database& database);
void write_engines(Database& database, const EngineRecords& engines);

}  // namespace headroom
