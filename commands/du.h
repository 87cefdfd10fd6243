#pragma once

#include "commands/arguments.h"
#include "core/host/host.h"

namespace headroom {

Reply run_du(const Arguments& arguments);

/// The part of that which needs the host.
Reply list_usage(Host& host, const Json& parameters, bool json);

}  // namespace headroom
