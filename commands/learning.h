#pragma once

#include "commands/planning.h"
#include "core/jobs/engine_command.h"
#include "model/lease.h"

namespace headroom {

/// Plans a build command that is about to run, and learns from what it took.
class BuildLearner {
 public:
  /// Throws if the command cannot be planned.
  BuildLearner(const Arguments& arguments, const EngineCommand& command);

  const Plan& plan() const { return plan_; }
  void learn_from(const Lease& lease);

 private:
  PlanRequest request_;
  CallersPlanner planner_;
  Plan plan_;
};

/// The build that a command line of `docker build` or `podman build` states.
BuildSpec build_of(const EngineCommand& command);

/// For a build that nothing planned beforehand: takes it to have begun on an empty builder, as on a hosted runner.
void learn_afterwards(const Arguments& arguments, const Lease& lease, const Path& history_file);

}  // namespace headroom
