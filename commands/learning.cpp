#include "commands/learning.h"

#include "base/log.h"
#include "core/planner/learning.h"

namespace headroom {
namespace {

MeasuredRun run_of(const Lease& lease) {
  const TimePoint ended = lease.ended.value_or(wall_time());
  return {ended, lease.total(&JobDisk::peak).bytes,
          lease.memory_peak > Bytes{} ? std::optional{lease.memory_peak} : std::nullopt,
          ended - lease.admitted.value_or(lease.asked), lease.filled()};
}

}  // namespace

BuildLearner::BuildLearner(const Arguments& arguments, CommandWork work)
    : work_{std::move(work)}, planner_{arguments}, plan_{planner_.plan(work_.request)} {}

void BuildLearner::learn_from(const Lease& lease) {
  // A build that failed for another reason stopped at some unknown point.
  if (lease.exit_code != 0 && !lease.filled()) return;
  const Plan after = planner_.plan(work_.request);
  for (const BuildRecord& record : learn(plan_, run_of(lease), &after)) planner_.history.add(record);
  if (const auto file = planner_.arguments.value("--history")) planner_.history.write(*file);
}

void learn_afterwards(const Arguments& arguments, const Lease& lease, const Path& history_file) {
  try {
    CallersPlanner planner{arguments};
    PlanRequest request{.specs = {read_build(arguments)}, .free = Amount{kUnlimited}};
    const std::string builder = chosen_builder(arguments);
    request.engine = ask_facts(host_asker(arguments), builder, {}).runner.builder.kind;
    request.emulates = request.specs.front().platforms;  // It has run here.
    for (const BuildRecord& record : learn(planner.plan(request), run_of(lease))) planner.history.add(record);
    planner.history.write(history_file);
  } catch (const Error& error) {
    log::warning("{} was not written: {}", history_file.native(), error.describe());
  }
}

}  // namespace headroom
