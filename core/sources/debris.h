#pragma once

#include <string>
#include <vector>

#include "base/folder.h"
#include "model/engine.h"
#include "model/listing.h"

/// What the engines' sources share in listing debris.
namespace headroom {

/// Work that has shown no sign of life for less than this may still be going on.
constexpr Duration kQuiet = std::chrono::seconds{30};

inline bool is_quiet(TimePoint last_sign) { return wall_time() - last_sign >= kQuiet; }

/// When anything in a layer last changed. It goes by the inodes, as unpacking sets the files' own times. One that has
/// a stamp is not walked.
TimePoint last_changed(const Layer& layer);

/// Adds an item that holds these layers in place of whatever held them. The result lasts until the next is added.
Item& add_debris(Listing& listing, std::string description, std::vector<std::size_t> layers, TimePoint last_sign,
                 Debris debris);

/// Says in each remedy that only this user may follow it. Root would follow that user's links, and stop its own engine.
void leave_remedies_to(uid_t owner, Listing& listing);

/// Engines name an anonymous volume with 64 random hexadecimal digits.
bool is_anonymous_volume(const std::string& name);

/// Makes items of the largest among the held layers whose owner is "logs". `client` is "docker" or "podman".
void add_largest_logs(const std::vector<ContainerFacts>& containers, std::string_view client, Listing& listing);

}  // namespace headroom
