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

std::vector<Path> history_files(const Arguments& arguments) {
  const std::vector<std::string> files = arguments.all("--history");
  return {files.begin(), files.end()};
}

}  // namespace

BuildSpec build_of(const EngineCommand& command) { return read_build(flags_of(command)); }

BuildLearner::BuildLearner(const Arguments& arguments, const EngineCommand& command)
    : arguments_{arguments},
      request_{request_of(command)},
      registries_{registry_settings(arguments)},
      store_{plan_store_folders(arguments)},
      history_{store_, history_files(arguments)},
      plan_{plan_now()} {}

Plan BuildLearner::plan_now() {
  return make_plan(request_,
                   {host_asker(arguments_), arguments_.has("--offline") ? nullptr : &registries_, store_, history_});
}

void BuildLearner::learn_from(const Lease& lease) {
  // A build that failed for another reason stopped at some unknown point.
  if (lease.exit_code != 0 && !lease.filled()) return;
  const Plan after = plan_now();
  for (const BuildRecord& record : learn(plan_, run_of(lease), &after)) history_.add(record);
  if (arguments_.has("--history")) history_.write(*arguments_.value("--history"));
}

void learn_afterwards(const Arguments& arguments, const Lease& lease, const Path& history_file) {
  try {
    RegistryClient registries{registry_settings(arguments)};
    PlanStore store{plan_store_folders(arguments)};
    BuildHistory history{store, {history_file}};
    PlanRequest request{.specs = {read_build(arguments)}, .free = Amount{kUnlimited}};
    const std::string builder = chosen_builder(arguments);
    request.engine = ask_facts(host_asker(arguments), builder, {}).runner.builder.kind;
    request.emulates = request.specs.front().platforms;  // It has run here.
    const Plan plan = make_plan(request, {host_asker(arguments), &registries, store, history});
    for (const BuildRecord& record : learn(plan, run_of(lease))) history.add(record);
    history.write(history_file);
  } catch (const Error& error) {
    log::warning("{} was not written: {}", history_file.native(), error.describe());
  }
}

}  // namespace headroom
