#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/planner/sizes/runner.h"

namespace headroom {

/// A host as its agent's metrics describe it.
struct FleetHost {
  std::string instance;                 ///< Prometheus's name for it.
  std::optional<std::string> left_out;  ///< Why nothing is planned for it. The rest is then unknown.
  Runner runner;                        ///< With what a job could have, on the tightest of its engines' filesystems.
  Bytes available;
  Bytes reclaimable;
  Bytes reserved;
  std::uint64_t jobs = 0;
  std::map<std::string, Bytes> projects;  ///< As its metrics name them.
};

bool is_url(std::string_view text);

/// Asks a Prometheus server for every agent that it has scraped within the last day. Sorted by instance.
std::vector<FleetHost> read_fleet(const std::string& url);

/// One runner for each set of labels. A CI system gives a job to any host that has them all, so each is as the worst
/// of those hosts. What is left out is named in `warnings`. Throws if nothing remains.
std::vector<Runner> pool_of(const std::vector<FleetHost>& fleet, std::vector<std::string>& warnings);

}  // namespace headroom
