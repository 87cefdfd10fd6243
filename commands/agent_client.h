#pragma once

#include <optional>

#include "base/clock.h"
#include "base/files.h"
#include "commands/message.h"

namespace headroom {

/// While it works on a request, the agent sends a space this often, so that a caller can tell busy from frozen.
constexpr Duration kHeartbeat = std::chrono::seconds{1};

/// Where the agent of a state folder listens; without one, where root's agent does.
Path agent_socket(const std::optional<Path>& state_folder);

/// Nothing if no agent listens there, or if this user may not connect. Throws what the operation threw, and an
/// `unreachable` error if the agent falls silent for `patience`.
std::optional<Reply> ask_agent(const Path& socket, const Request& request, Duration patience = kHeartbeat * 15);

}  // namespace headroom
