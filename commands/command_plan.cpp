#include "commands/command_plan.h"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>

#include "base/text.h"
#include "commands/planning.h"
#include "core/builds/builders.h"
#include "core/planner/steps/compose.h"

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
  if (command.program != "podman") return Arguments{std::move(given)};
  given["--engine"] = {"podman"};
  if (!command.values("--layers").empty() && !command.has("--layers")) given["--no-cache"] = {""};
  for (const std::string& architecture : command.values("--arch"))
    given["--platform"] = {to_string(Platform::of("linux", architecture, join(command.values("--variant"), "")))};
  return Arguments{std::move(given)};
}

BuildSpec build_of(const EngineCommand& command) {
  BuildSpec spec = read_build(flags_of(command));
  for (const std::string& file : command.values("--ignorefile")) spec.ignore_file = file;
  return spec;
}

BuildSpec pull_of(const EngineCommand& command) {
  BuildSpec spec{.name = "pull", .platforms = read_docker_platforms(flags_of(command))};
  std::ranges::transform(command.operands, std::back_inserter(spec.pulls), Reference::parse);
  return spec;
}

/// buildx knows best what its files and flags come to.
std::vector<BuildSpec> bake_of(const EngineCommand& command) {
  EngineCommand printing = command;
  printing.flags.push_back({"--print"});
  const Fd file{::memfd_create("bake", MFD_CLOEXEC)};
  write_all(file, "the bake definition", answer_of(printing.words()));
  return load_bake({{"/proc/self/fd/" + std::to_string(file.get())}, command.operands});
}

ComposeRequest compose_request_of(const EngineCommand& command) {
  using Verb = ComposeRequest::Verb;
  ComposeRequest request{.verb = command.builds()         ? Verb::build
                                 : command.verb == "pull" ? Verb::pull
                                                          : Verb::up,
                         .push = command.has("--push"),
                         .always_build = command.has("--build"),
                         .never_build = command.has("--no-build")};
  const bool with_dependencies = request.verb == Verb::up
                                     ? !command.has("--no-deps")
                                     : command.has("--with-dependencies") || command.has("--include-deps");
  if (!with_dependencies) request.services = command.operands;
  if (request.verb != Verb::up) return request;
  for (const std::string& policy : command.values("--pull")) request.pull_policy = policy == "policy" ? "" : policy;
  const std::string names = answer_of(command.client_with({"image", "ls", "--format={{.Repository}}:{{.Tag}}"}));
  for (const std::string_view name : split(names, '\n')) {
    if (const std::optional<Reference> image = Reference::try_parse(name)) request.present.insert(image->string());
  }
  return request;
}

CommandWork compose_work_of(const EngineCommand& command) {
  std::vector<std::string> config{command.head.begin(), command.head.end() - 1};
  config.insert(config.end(), {"config", "--format=json", "--"});
  config.insert(config.end(), command.operands.begin(), command.operands.end());
  const Json project = Json::parse(answer_of(config), "the output of docker compose config");
  CommandWork work{{.specs = specs_of_compose(project, compose_request_of(command))},
                   fmt::format("compose {} {}", command.verb, project["name"].string())};
  if (!command.operands.empty()) work.name += ": " + join(command.operands, ", ");
  for (BuildSpec& spec : work.request.specs) {
    for (const std::string& argument : command.values("--build-arg")) spec.add_arg(argument);
    spec.no_cache |= command.has("--no-cache");
  }
  return work;
}

std::string name_of(const std::vector<BuildSpec>& specs) {
  std::vector<std::string> parts;
  for (const BuildSpec& spec : specs) {
    const std::string platforms = spec.platforms.empty() ? "" : " for " + to_string(spec.platforms);
    for (const Reference& image : spec.pulls) parts.push_back(image.at("").familiar() + platforms);
    if (!spec.pulls.empty()) continue;
    const BuildKey key = BuildKey::of(spec);
    parts.push_back(fmt::format("{} {}{}{}", key.repository, key.dockerfile, key.target.empty() ? "" : " " + key.target,
                                platforms));
  }
  return join(parts, ", ");
}

}  // namespace

bool can_be_planned(const EngineCommand& command) {
  if (command.compose) return command.builds() || command.verb == "pull" || command.verb == "up";
  return command.builds() || (command.verb == "pull" && !command.operands.empty());
}

CommandWork work_of(const EngineCommand& command) {
  if (command.reads_input()) throw Error{ErrorKind::failed, "it reads its standard input"};
  CommandWork work;
  if (command.compose) {
    work = compose_work_of(command);
  } else {
    work.request.specs = command.verb == "bake" ? bake_of(command)
                                                : std::vector{command.builds() ? build_of(command) : pull_of(command)};
    work.name = (command.builds() ? "build " : "pull ") + name_of(work.request.specs);
  }
  work.request.buildx_version = buildx_version_of(command.client_with({"buildx"}));
  const Arguments flags = flags_of(command);
  // Plain `docker build` stays with the engine's own builder, whichever one `buildx use` chose.
  const bool plain = !command.compose && std::ranges::none_of(command.head, [](const std::string& word) {
    return word.ends_with("buildx");
  });
  if (command.program == "podman") {
    work.request.engine = EngineKind::podman;
  } else if (!plain || flags.has("--builder") || environment("BUILDX_BUILDER")) {
    work.request.builder = chosen_builder(flags);
  }
  return work;
}

}  // namespace headroom
