#pragma once

#include "commands/arguments.h"
#include "core/jobs/cache_grant.h"
#include "core/jobs/job_origin.h"

namespace headroom {

/// Whether the configuration has `builds = true`. One that cannot be read has not. In a pod, its agent decides.
bool builds_use_cache(const Arguments& arguments);

/// With the job's `process`, this fixes its origin, and the login lasts as long as that process. Without, it lasts as
/// long as this one. Throws if no agent answers, or if it refuses.
CacheGrant ask_for_cache(const Arguments& arguments, const JobOrigin& origin, std::optional<pid_t> process = {});

/// For a hook or the Action: fixes the origin of the job that `process` runs. On GitHub, it also gives the later steps
/// the job's login and its caches' names. Trouble costs a warning.
void open_cache_to_job(const Arguments& arguments, pid_t process);

}  // namespace headroom
