#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/log.h"
#include "base/process.h"
#include "base/scope_exit.h"
#include "base/temporary_folder.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/in_pod.h"
#include "commands/measured_run.h"
#include "commands/planning.h"
#include "commands/serial_parts.h"
#include "core/planner/pipelines/merge.h"

namespace headroom {
namespace {

bool prints_only_digest(const EngineCommand& command) {
  return command.verb == "build" && !command.compose &&
         (command.has("-q") || command.has("--quiet") || std::ranges::count(command.values("--progress"), "quiet") > 0);
}

/// What buildx writes for a build of several platforms, put together from what it wrote for each.
Json metadata_of(const SerialTarget& target, const Merged& merged, const std::string& names) {
  Json metadata = Json::object({});
  for (const SerialTarget::Part& part : target.parts) {
    const Json file = Json::parse(read_file(part.metadata).value_or("{}"), "the metadata of a part");
    for (const auto& [key, value] : (file[target.spec.name].is_object() ? file[target.spec.name] : file).members()) {
      if (key.starts_with("containerimage.") && target.parts.size() > 1) continue;
      const bool by_platform = key == "buildx.build.provenance" && target.parts.size() > 1;
      metadata = metadata.with(by_platform ? fmt::format("{}/{}", key, to_string(part.platform)) : key, value);
    }
  }
  const Descriptor& index = merged.index;
  return metadata
      .with("containerimage.descriptor",
            Json::object({{"mediaType", index.media_type}, {"digest", index.digest.string()}, {"size", index.size}}))
      .with("containerimage.digest", index.digest.string())
      .with("image.name", names);
}

Merged merge_parts(const SerialTarget& target, bool dry_run, RegistryClient& client) {
  MergeRequest request{target.spec.tags, target.spec.platforms, {}, dry_run, true};
  for (const SerialTarget::Part& part : target.parts)
    std::ranges::copy(read_merge_source(part.metadata, request.tags.front()), std::back_inserter(request.sources));
  return merge(request, client);
}

/// A builder can have settings for a registry that headroom lacks, and the parts would then be built in vain.
void check_registries(const Arguments& arguments, const SerialBuild& build) {
  RegistryClient client{registry_settings(arguments)};
  std::set<std::string> asked;
  for (const SerialTarget& target : build.targets) {
    for (const Reference& tag : target.spec.tags) {
      try {
        if (asked.insert(tag.registry).second) client.manifest(tag);
      } catch (const Error& error) {
        // Some registries deny a repository that is still to be made.
        if (error.kind() == ErrorKind::unreachable) throw error.within("its parts could not be merged");
      }
    }
  }
}

/// Merges and tags each target, and leaves the files and the output that the whole command would have.
void publish(const Arguments& arguments, const EngineCommand& command, const SerialBuild& build) {
  RegistryClient client{registry_settings(arguments)};
  for (const SerialTarget& target : build.targets) merge_parts(target, true, client);
  Json::Members by_target;
  for (const SerialTarget& target : build.targets) {
    const Merged merged = merge_parts(target, false, client);
    std::vector<std::string> names;
    for (const Reference& tag : target.spec.tags) names.push_back(tag.string());
    log::info("published {} as {}", merged.index.digest.string(), join(names, ", "));
    by_target.emplace_back(target.spec.name, metadata_of(target, merged, join(names, ",")));
    for (const std::string& file : command.values("--iidfile")) write_file(file, merged.index.digest.string());
    if (prints_only_digest(command)) fmt::print("{}\n", merged.index.digest.string());
    // The engine's builder would have moved these names. Left on an older image, they would run in place of this one.
    names.insert(names.begin(), {"image", "rm", "--force", "--no-prune"});
    if (build.uses_engines_builder) run_process({command.client_with(names)});
  }
  for (const std::string& file : command.values("--metadata-file"))
    write_file(file, (command.verb == "bake" ? Json::object(by_target) : by_target.front().second).pretty());
}

int build_parts(const Arguments& arguments, const SerialBuild& build) {
  std::size_t begun = 0;
  for (const SerialTarget& target : build.targets) {
    RunOptions options{.release = true};
    for (const SerialTarget::Part& part : target.parts) {
      log::info("building {}{} ({} of {})", build.targets.size() > 1 ? target.spec.name + " for " : "",
                to_string(part.platform), ++begun, build.parts());
      options.command = part.command;
      const RunResult result = run_measured(arguments, options);
      if (result.exit_code != 0) return result.exit_code;
      if (result.lease &&
          result.lease->total(&JobDisk::peak).bytes > Lease{.disks = options.sibling}.total(&JobDisk::peak).bytes) {
        options.sibling = result.lease->disks;
      }
    }
  }
  return 0;
}

int run_in_turn(const Arguments& arguments, const EngineCommand& command, const SerialBuild& build) {
  {
    const Fd output{::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)};
    const ScopeExit restore{[&] { ::dup2(output.get(), STDOUT_FILENO); }};
    if (prints_only_digest(command)) ::dup2(Fd{::open("/dev/null", O_WRONLY | O_CLOEXEC)}.get(), STDOUT_FILENO);
    if (const int exit_code = build_parts(arguments, build)) return exit_code;
  }
  publish(arguments, command, build);
  return 0;
}

int run_whole_or_in_turn(const Arguments& arguments, const std::vector<std::string>& words) {
  const bool forced = arguments.has("--serial");
  const EngineCommand command = EngineCommand::parse(words).value_or(EngineCommand{});
  if (arguments.has("--no-serial") || (!forced && !command.builds())) return run_measured(arguments, {words}).exit_code;

  std::optional<TemporaryFolder> folder;
  SerialBuild build;
  const auto divide = [&] {
    if (folder) return build.parts() > 1;
    SerialBuild divided = divide_build(command, folder.emplace().path());
    check_registries(arguments, divided);
    build = std::move(divided);
    return build.parts() > 1;
  };
  if (forced && divide()) return run_in_turn(arguments, command, build);
  const RunResult whole = run_measured(arguments, {.command = words, .divide = divide});
  return whole.divided ? run_in_turn(arguments, command, build) : whole.exit_code;
}

}  // namespace

Reply run_command(const Arguments& arguments) {
  refuse_beside(arguments, "--serial", {"--no-serial"});
  const std::vector<std::string> command = arguments.all("COMMAND");
  if (command.empty()) throw Error{ErrorKind::usage, "there is no command to run", Hint{"put it after --"}};
  if (agent_of_pod()) return {.exit_code = static_cast<ExitCode>(run_in_pod(arguments, command))};
  return Reply{.exit_code = static_cast<ExitCode>(run_whole_or_in_turn(arguments, command))};
}

}  // namespace headroom
