#pragma once

#include "commands/message.h"
#include "core/host/job_context.h"

namespace headroom {

/// Any user who reaches the socket may make these requests. They take the host only when they must scan or prune,
/// and answer in JSON.
constexpr const char* kStartJob = "job-start";
constexpr const char* kEndJob = "job-end";
constexpr const char* kListJobs = "jobs";

bool is_about_jobs(const Request& request);
Reply carry_out(const JobContext& context, const Request& request, const Caller& caller, const std::stop_token& stop);

}  // namespace headroom
