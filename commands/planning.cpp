#include "commands/planning.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/process.h"
#include "base/text.h"
#include "core/host/configuration.h"
#include "oci/credentials.h"
#include "store/state/state_folder.h"

namespace headroom {
namespace {

using Takes = Option::Takes;

/// Flags of buildx that change no size.
constexpr std::array<const char*, 10> kPassedOn{"--add-host", "--allow",      "--annotation", "--attest", "--label",
                                                "--network",  "--provenance", "--sbom",       "--secret", "--ssh"};

Json read_json(const Path& file) {
  try {
    return Json::parse(read_file(file).value_or("{}"), file.native());
  } catch (const Error&) {
    return {};  // buildx itself will say what is wrong with its files.
  }
}

Path buildx_folder() { return environment("BUILDX_CONFIG").value_or(docker_config_folder() / "buildx"); }

void use_podmans_files(BuildSpec& spec) {
  std::error_code ignored;
  const Path context{spec.context};
  const Path file = context / (spec.dockerfile.empty() ? Path{"Containerfile"} : Path{spec.dockerfile});
  if (!exists(Path{spec.dockerfile}, ignored) && exists(file, ignored)) spec.dockerfile = file.lexically_normal();
  const std::string own = spec.dockerfile_path();
  for (const Path& rules :
       {Path{own + ".dockerignore"}, Path{own + ".containerignore"}, context / ".containerignore"}) {
    if (!spec.ignore_file && exists(rules, ignored)) spec.ignore_file = rules;
  }
}

}  // namespace

std::vector<Option> build_options() {
  std::vector<Option> options{
      {"CONTEXT", "The folder to build from (default: .)", Takes::one},
      {"--file", "The Dockerfile, or - for standard input (default: CONTEXT/Dockerfile)", Takes::one, "FILE", "-f"},
      {"--platform", "The platforms to build or pull for (default: DOCKER_DEFAULT_PLATFORM, or the runner's own)",
       Takes::many, "A,B"},
      {"--build-arg", "Set an ARG; without a value, from the environment", Takes::many, "NAME=VALUE"},
      {"--build-context", "Replace an image or a stage, or add a context", Takes::many, "NAME=VALUE"},
      {"--target", "The stage to build; with --bake, the targets or groups", Takes::many, "NAME"},
      {"--tag", "A name for the result", Takes::many, "REF", "-t"},
      {"--push", "The result goes to a registry"},
      {"--load", "The result goes to the engine's image store"},
      {"--output", "Any other output", Takes::many, "SPEC", "-o"},
      {"--cache-from", "A cache to import", Takes::many, "SPEC"},
      {"--cache-to", "A cache to export", Takes::many, "SPEC"},
      {"--no-cache", "No step comes from the builder's cache"},
      {"--no-cache-filter", "No step of these stages does", Takes::many, "A,B"},
      {"--pull", "Passed on to CI jobs"},
      {"--builder", "The buildx builder (default: the current one)", Takes::one, "NAME"},
  };
  for (const char* flag : kPassedOn) options.push_back({flag, "Passed on to CI jobs", Takes::many, "VALUE"});
  return options;
}

std::vector<Platform> read_platforms(const Arguments& arguments) {
  const Arguments joined{{{"--platform", {join(arguments.all("--platform"), ",")}}}};
  return *joined.parsed("--platform", parse_platforms);
}

std::vector<Platform> read_docker_platforms(const Arguments& arguments) {
  constexpr const char* kVariable = "DOCKER_DEFAULT_PLATFORM";
  if (arguments.has("--platform") || arguments.value("--engine") == "podman") return read_platforms(arguments);
  return *Arguments{{{kVariable, {environment(kVariable).value_or("")}}}}.parsed(kVariable, parse_platforms);
}

void apply_build_flags(const Arguments& arguments, BuildSpec& spec) {
  if (std::vector<Platform> platforms = read_platforms(arguments); !platforms.empty())
    spec.platforms = std::move(platforms);
  parse_each(arguments, "--build-arg", [&](const std::string& text) { return spec.add_arg(text), true; });
  parse_each(arguments, "--build-context", [&](const std::string& text) { return spec.add_context(text), true; });
  for (const Attributes& output : parse_each(arguments, "--output", Attributes::parse_output)) spec.add_output(output);
  for (const auto& [flag, all] : {std::pair{"--cache-from", &spec.cache_from}, {"--cache-to", &spec.cache_to}}) {
    for (const std::vector<Attributes>& caches : parse_each(arguments, flag, Attributes::parse_caches))
      all->insert(all->end(), caches.begin(), caches.end());
  }
  spec.push_flag = arguments.has("--push");
  if (arguments.has("--push") && !spec.pushes()) {
    const auto image = std::ranges::find(spec.outputs, "image", &Attributes::type);
    (image != spec.outputs.end() ? *image : spec.outputs.emplace_back(Attributes{{"type", "image"}}))
        .set("push", "true");
  }
  if (arguments.has("--load")) spec.outputs.push_back({{"type", "docker"}});
  spec.no_cache |= arguments.has("--no-cache");
  for (const std::string& stages : arguments.all("--no-cache-filter"))
    spec.other_flags.push_back("--no-cache-filter=" + stages);
  if (arguments.has("--pull")) spec.other_flags.emplace_back("--pull");
  for (const char* flag : kPassedOn) {
    for (const std::string& value : arguments.all(flag)) spec.other_flags.push_back(fmt::format("{}={}", flag, value));
  }
}

BuildSpec read_build(const Arguments& arguments) {
  BuildSpec spec{.context = arguments.value("CONTEXT").value_or("."),
                 .dockerfile = arguments.value("--file").value_or(""),
                 .target = arguments.value("--target").value_or(""),
                 .platforms = read_docker_platforms(arguments),
                 .tags = parse_each(arguments, "--tag", Reference::parse)};
  if (!spec.target.empty()) spec.name = spec.target;
  if (spec.dockerfile == "-" || spec.context == "-") spec.dockerfile_text = read_file("/dev/stdin").value_or("");
  if (spec.context == "-") spec.context = std::string{"."};
  if (arguments.value("--engine") == "podman") use_podmans_files(spec);
  apply_build_flags(arguments, spec);
  return spec;
}

std::string chosen_builder(const Arguments& arguments) {
  const Path folder = buildx_folder();
  const std::optional<std::string> named =
      arguments.has("--builder") ? arguments.value("--builder") : environment("BUILDX_BUILDER");
  const Json current = read_json(folder / "current");
  std::string name = named.value_or(current.is_object() && current["Name"].is_string() ? current["Name"].string() : "");
  // The engine's own builders, one for each Docker context, have no file there.
  const Json instance = name.empty() ? Json{} : read_json(folder / "instances" / name);
  const bool in_container =
      instance.is_object() && instance["Driver"].is_string() && instance["Driver"].string() != "docker";
  return in_container || (arguments.has("--builder") && name != "default") ? name : "";
}

bool is_isolated(const std::string& builder) try {
  const Json instance = read_json(buildx_folder() / "instances" / builder);
  const auto on_host = [](const Json& node) { return node["DriverOpts"]["network"].string() == "host"; };
  const std::string driver = instance["Driver"].string();
  return driver == "kubernetes" ||
         (driver == "docker-container" && !std::ranges::all_of(instance["Nodes"].elements(), on_host));
} catch (const Error&) {
  return false;
}

RegistrySettings registry_settings(const Arguments& arguments) {
  Config config = load_config(arguments.value("--config"));
  return RegistrySettings::load(std::move(config.registries), config.discover);
}

// Where --state is a root agent's folder, other users keep a store in their own.
CallersPlanner::CallersPlanner(const Arguments& given)
    : arguments{given},
      registries{registry_settings(given)},
      store{::geteuid() == 0 ? std::vector{state_folder_of(given)}
                             : std::vector{state_folder_of(given), default_state_folder()}},
      history{store, given.paths("--history")} {}

Plan CallersPlanner::plan(const PlanRequest& request) {
  return make_plan(request,
                   {host_asker(arguments), arguments.has("--offline") ? nullptr : &registries, store, history});
}

std::function<std::string()> buildx_version_of(std::vector<std::string> command) {
  command.emplace_back("version");
  return [command]() -> std::string {
    try {
      return run_process({command}).out;
    } catch (const Error&) {
      return {};
    }
  };
}

AskHost host_asker(const Arguments& arguments) {
  return [&arguments](std::string_view operation, const Json& parameters) {
    return Json::parse(perform(arguments, std::string{operation}, parameters, true).output, "the host's answer");
  };
}

}  // namespace headroom
