#pragma once

#include "core/reports/overview.h"

namespace headroom {

struct AgentState {
  bool healthy = false;
  bool has_room = false;
  bool dry_run = false;
};

/// In Prometheus's text format. No label names an item, and only the largest projects are named, so the number
/// of series does not grow with use.
/// Before the first scan there is no overview, and only the agent's health is told.
std::string metrics_text(const std::optional<Overview>& overview, AgentState agent);

}  // namespace headroom
