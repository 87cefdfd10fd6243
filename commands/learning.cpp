#include "commands/learning.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "commands/planning.h"
#include "core/planner/learning.h"

namespace headroom {
namespace {

/// The command's flags, as if they had been given to `plan`.
Arguments flags_of(const EngineCommand& command) {
  std::map<std::string, std::vector<std::string>> given;
  for (const Option& option : build_options()) {
    const bool given_here =
        option.takes == Option::Takes::nothing ? command.has(option.name) : !command.values(option.name).empty();
    if (given_here) given[option.name] = command.values(option.name);
  }
  if (const auto flag = std::ranges::find(command.head, "--builder"); std::distance(flag, command.head.end()) > 1) {
    given.try_emplace("--builder", std::vector{flag[1]});
  }
  if (!command.operands.empty()) given["CONTEXT"] = {command.operands.back()};
  return Arguments{std::move(given)};
}

/// buildx knows best what its files and flags come to.
std::vector<BuildSpec> bake_of(const EngineCommand& command) {
  EngineCommand printing = command;
  printing.flags.push_back({"--print"});
  const ProcessResult printed = run_process({printing.words()});
  if (printed.exit_code != 0) throw Error{ErrorKind::failed, "bake --print failed: " + std::string{trim(printed.err)}};
  const Fd file{::memfd_create("bake", MFD_CLOEXEC)};
  write_all(file, "the bake definition", printed.out);
  return load_bake({{"/proc/self/fd/" + std::to_string(file.get())}, command.operands});
}

PlanRequest request_of(const EngineCommand& command) {
  if (command.reads_input()) {
    throw Error{ErrorKind::failed, "it reads its standard input"};
  }
  PlanRequest request{.specs = command.verb == "bake" ? bake_of(command) : std::vector{build_of(command)}};
  const Arguments flags = flags_of(command);
  // Plain `docker build` stays with the engine's own builder, whichever one `buildx use` chose.
  const bool plain =
      std::ranges::none_of(command.head, [](const std::string& word) { return word.ends_with("buildx"); });
  if (command.program == "podman") {
    request.engine = EngineKind::podman;
  } else if (!plain || flags.has("--builder") || environment("BUILDX_BUILDER")) {
    request.builder = chosen_builder(flags);
  }
  return request;
}

MeasuredRun run_of(const Lease& lease) {
  const TimePoint ended = lease.ended.value_or(wall_time());
  return {ended, lease.total(&JobDisk::peak).bytes,
          lease.memory_peak > Bytes{} ? std::optional{lease.memory_peak} : std::nullopt,
          ended - lease.admitted.value_or(lease.asked), lease.filled()};
}

}  // namespace

BuildSpec build_of(const EngineCommand& command) { return read_build(flags_of(command)); }

BuildLearner::BuildLearner(const Arguments& arguments, const EngineCommand& command)
    : request_{request_of(command)}, planner_{arguments}, plan_{planner_.plan(request_)} {}

void BuildLearner::learn_from(const Lease& lease) {
  // A build that failed for another reason stopped at some unknown point.
  if (lease.exit_code != 0 && !lease.filled()) return;
  const Plan after = planner_.plan(request_);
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
