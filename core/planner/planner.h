#pragma once

#include "core/planner/host_facts.h"
#include "core/planner/placement/plan.h"
#include "core/planner/sizes/history.h"
#include "core/planner/sizes/request.h"
#include "oci/registry.h"

namespace headroom {

/// Where a plan's facts come from.
struct PlanSources {
  AskHost ask_host;            ///< Not called for a what-if, nor for CI.
  RegistryClient* registries;  ///< Null: use no network.
  PlanStore& store;
  BuildHistory& history;
};

/// Changes nothing but the store. Throws for bad input; a registry that cannot be reached gives `unknown`.
Plan make_plan(const PlanRequest& request, const PlanSources& sources);

/// Whether this buildx has `--push` unpack its result. Reads "github.com/docker/buildx v0.31.1 a2675950", also without
/// the v, as Debian has it.
bool push_unpacks(const std::string& buildx_version);

}  // namespace headroom
