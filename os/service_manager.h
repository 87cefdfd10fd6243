#pragma once

#include <string_view>

namespace headroom {

/// Sends a state such as "READY=1" to the service manager that started this process, if one did. It never fails.
/// This is the protocol of sd_notify(3), whose library cannot be linked statically.
void notify_service_manager(std::string_view state);

}  // namespace headroom
