#pragma once

#include "commands/arguments.h"

/// The process that looks after a job where no agent does.
namespace headroom {

/// Starts `hook attend` for the lease, and waits a few seconds at most until it counts and brakes the job's writes.
void start_attendant(const Arguments& arguments, std::int64_t lease, const std::vector<std::string>& options = {});

/// In that process: lets its starter go on.
void report_attending();

}  // namespace headroom
