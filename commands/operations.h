#pragma once

#include <stop_token>

#include "commands/message.h"
#include "core/host/host.h"
#include "core/host/job_context.h"

namespace headroom {

constexpr std::string_view kPageOperation = "page";

/// Carries out a user's request on a host whose lock the caller has.
Reply carry_out(Host& host, const Request& request, uid_t user, const std::stop_token& stop = {});

/// Whether the request changes nothing but the index, so that any user who reaches the socket may make it.
bool is_query(const Request& request);

/// Any user who reaches the socket may make these requests. They take the host only when they must scan or prune,
/// and answer in JSON.
constexpr const char* kStartJob = "job-start";
constexpr const char* kEndJob = "job-end";
constexpr const char* kListJobs = "jobs";

bool is_about_jobs(const Request& request);
Reply carry_out(const JobContext& context, const Request& request, const Caller& caller, const std::stop_token& stop);

}  // namespace headroom
