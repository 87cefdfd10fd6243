
#include <algorithm>

#include "base/log.h"
#include "base/process.h"
#include "base/scope_exit.h"
#include "base/text.h"
#include "commands/commands.h"
#include "commands/learning.h"
#include "commands/measured_run.h"
#include "commands/planning.h"
#include "core/planner/pipelines/merge.h"

namespace headroom {
namespace {

[[noreturn]] void refuse(const std::string& cause) {
  throw Error{ErrorKind::usage, "--serial " + cause,
              Hint{"use it with docker buildx build --platform A,B -t NAME --push"}};
}

/// The engine's own builder cannot push by digest.
bool uses_engines_builder(const EngineCommand& command) {
  std::vector<std::string> inspect{command.head.begin(), command.head.end() - 1};
  if (std::ranges::none_of(inspect, [](const std::string& word) { return word.ends_with("buildx"); })) {
    if (command.values("--builder").empty() && !environment("BUILDX_BUILDER")) return true;
    std::erase_if(inspect, [](const std::string& word) { return word == "image" || word == "builder"; });
    inspect.emplace_back("buildx");
  }
  inspect.emplace_back("inspect");
  for (const std::string& builder : command.values("--builder")) inspect.push_back("--builder=" + builder);
  const ProcessResult result = run_process({inspect});
  if (result.exit_code != 0)
    throw Error{ErrorKind::failed, "cannot inspect the builder: " + std::string{trim(result.err)}};
  return std::ranges::any_of(split(result.out, '\n'), [](std::string_view line) {
    return line.starts_with("Driver:") && trim(line.substr(7)) == "docker";
  });
}

EngineCommand part_of(EngineCommand command, const BuildSpec& spec, const Platform& platform, bool by_digest,
                      const Path& metadata) {
  std::erase_if(command.flags, [](const EngineCommand::Flag& flag) {
    constexpr std::array kReplaced{"--platform", "--tag",           "--push",   "--output",
                                   "--cache-to", "--metadata-file", "--iidfile"};
    return std::ranges::count(kReplaced, flag.name) > 0;
  });
  std::string slug = to_string(platform);
  std::ranges::replace(slug, '/', '-');
  Attributes output = spec.outputs.front();
  output.set("type", "image");
  output.set("push", "true");
  output.set("name", by_digest ? spec.tags.front().name() : spec.tags.front().at("headroom-" + slug).string());
  if (by_digest) output.set("push-by-digest", "true");
  command.flags.insert(
      command.flags.end(),
      {{"--platform", to_string(platform)}, {"--output", output.string()}, {"--metadata-file", metadata}});
  for (const Attributes& cache : spec.cache_from)
    command.flags.push_back({"--cache-from", cache_of_job(cache, slug).string()});
  for (const Attributes& cache : spec.cache_to)
    command.flags.push_back({"--cache-to", cache_of_job(cache, slug).string()});
  return command;
}

void write_results(const EngineCommand& command, const MergeRequest& request, const Merged& merged) {
  std::vector<std::string> names;
  for (const Reference& tag : request.tags) names.push_back(tag.string());
  log::info("published {} as {}", merged.digest.string(), join(names, ", "));
  for (const std::string& file : command.values("--iidfile")) write_file(file, merged.digest.string());
  for (const std::string& file : command.values("--metadata-file")) {
    write_file(
        file,
        Json::object({{"containerimage.digest", merged.digest.string()}, {"image.name", join(names, ",")}}).pretty());
  }
}

}  // namespace

int run_serially(const Arguments& arguments, const std::vector<std::string>& words) {
  const std::optional<EngineCommand> command = EngineCommand::parse(words);
  if (!command || command->verb != "build" || command->program != "docker")
    refuse("splits a Docker build, and this command is none");
  if (command->reads_input()) {
    refuse("cannot give its standard input to more than one build");
  }
  const BuildSpec spec = build_of(*command);
  if (spec.platforms.size() < 2) return run_measured(arguments, {words}).exit_code;
  if (!spec.pushes() || spec.tags.empty()) refuse("joins the platforms in a registry, and this build pushes nothing");
  if (spec.outputs.size() > 1) refuse("cannot join any output but the pushed image");

  std::string name = std::filesystem::temp_directory_path() / "headroom-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) throw errno_error("create", name);
  const ScopeExit remove_folder{[&] {
    std::error_code ignored;
    std::filesystem::remove_all(name, ignored);
  }};
  const Path metadata = Path{name} / "metadata.json";
  const bool by_digest = !uses_engines_builder(*command);
  MergeRequest request{spec.tags, spec.platforms};
  RunOptions options{.release = true};
  for (const Platform& platform : spec.platforms) {
    log::info("building {} ({} of {})", to_string(platform), &platform - spec.platforms.data() + 1,
              spec.platforms.size());
    options.command = part_of(*command, spec, platform, by_digest, metadata).words();
    const RunResult result = run_measured(arguments, options);
    if (result.exit_code != 0) return result.exit_code;
    if (result.lease &&
        result.lease->total(&JobDisk::peak).bytes > Lease{.disks = options.sibling}.total(&JobDisk::peak).bytes) {
      options.sibling = result.lease->disks;
    }
    std::ranges::copy(read_merge_source(metadata, spec.tags.front()), std::back_inserter(request.sources));
  }
  RegistryClient client{registry_settings(arguments)};
  write_results(*command, request, merge(request, client));
  return 0;
}

Reply run_command(const Arguments& arguments) {
  const std::vector<std::string> command = arguments.all("COMMAND");
  if (command.empty()) throw Error{ErrorKind::usage, "there is no command to run", Hint{"put it after --"}};
  const int code =
      arguments.has("--serial") ? run_serially(arguments, command) : run_measured(arguments, {command}).exit_code;
  return Reply{.exit_code = static_cast<ExitCode>(code)};
}

}  // namespace headroom
