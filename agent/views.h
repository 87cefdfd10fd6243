#pragma once

#include "agent/http/message.h"
#include "agent/monitor.h"
#include "core/config/http_config.h"

/// What the agent serves besides the registry. All of it is read-only.
namespace headroom {

/// Answers /metrics and /healthz, and with `with_page` also /.
http::Response answer_view(const http::Request& request, Monitor& monitor, bool with_page);

/// Whether a Host header names this server. A web page from elsewhere can reach a loopback port by pointing its own
/// name there, but the browser then sends that name.
bool is_own_host(std::string_view header, const HttpConfig& config);

}  // namespace headroom
