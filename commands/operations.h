#pragma once

#include <stop_token>

#include "commands/message.h"
#include "core/host/host.h"

namespace headroom {

constexpr std::string_view kPageOperation = "page";

/// Carries out a user's request on a host whose lock the caller has.
Reply carry_out(Host& host, const Request& request, uid_t user, const std::stop_token& stop = {});

/// Whether the request changes nothing but the index, so that any user who reaches the socket may make it.
bool is_query(const Request& request);

}  // namespace headroom
