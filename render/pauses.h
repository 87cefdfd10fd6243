#pragma once

#include <string>
#include <vector>

#include "model/pause.h"

namespace headroom {

/// A heading, and then a row for each of the latest, newest first. Those that still last are always among them.
std::vector<std::vector<std::string>> pause_rows(const std::vector<Pause>& pauses, TimePoint now, std::size_t most);
Json pauses_json(const std::vector<Pause>& pauses, TimePoint now);

/// A sentence for each, for a job's log.
std::vector<std::string> describe_pauses(const std::vector<Pause>& pauses);

}  // namespace headroom
