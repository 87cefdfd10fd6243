#pragma once

#include "core/setup/plan.h"

namespace headroom {

/// The engines that are installed on this host, where their packages put them.
EngineFiles find_engine_files();

/// Has the host's dockerd read its file again, which stops no container. False if it does not run.
bool reload_docker();

}  // namespace headroom
