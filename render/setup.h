#pragma once

#include "core/setup/plan.h"

namespace headroom {

/// `notes` say what has been reloaded, and what is left to do.
std::string setup_text(const SetupPlan& plan, bool dry_run, const std::vector<std::string>& notes);
std::string setup_json(const SetupPlan& plan, bool dry_run, const std::vector<std::string>& notes);

}  // namespace headroom
