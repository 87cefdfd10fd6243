#pragma once

#include "commands/command_plan.h"
#include "commands/planning.h"
#include "model/lease.h"

namespace headroom {

/// Plans a build command that is about to run, and learns from what it took.
class BuildLearner {
 public:
  /// Throws if the command cannot be planned.
  BuildLearner(const Arguments& arguments, CommandWork work);

  const std::string& name() const { return work_.name; }
  const Plan& plan() const { return plan_; }
  void learn_from(const Lease& lease);

 private:
  CommandWork work_;
  CallersPlanner planner_;
  Plan plan_;
};

/// For a build that nothing planned beforehand: takes it to have begun on an empty builder, as on a hosted runner.
void learn_afterwards(const Arguments& arguments, const Lease& lease, const Path& history_file);

}  // namespace headroom
