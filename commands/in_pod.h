#pragma once

#include <optional>
#include <string>

#include "commands/arguments.h"
#include "core/jobs/cache_grant.h"
#include "core/jobs/job_origin.h"

/// Commands in a job's pod. The pod has its lease already, so all that is left for them is the cache.
namespace headroom {

/// Asks the agent at `address`, with the pod's token. Throws if it does not answer, or refuses.
CacheGrant ask_node_for_cache(const std::string& address, const JobOrigin& origin);

/// `run`. Returns the command's exit code.
int run_in_pod(const Arguments& arguments, const std::vector<std::string>& command);

}  // namespace headroom
