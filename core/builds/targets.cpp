#include "core/builds/targets.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "base/word_list.h"
#include "core/builds/builders.h"

namespace headroom {
namespace {

using Words = std::vector<std::string>;

/// One that empties a list adds nothing to it, and stays.
bool sets_cache(const EngineCommand::Flag& flag) {
  const std::string change = flag.value.value_or("");
  const std::string key = change.substr(0, change.find('='));
  return flag.name == "--set" && key.size() + 1 < change.size() &&
         is_among(key.substr(key.find('.') + 1), "cache-from cache-from+ cache-to cache-to+");
}

Json model_with(const EngineCommand& command, const Words& options) {
  Words config{command.head.begin(), command.head.end() - 1};
  config.insert(config.end(), options.begin(), options.end());
  config.insert(config.end(), {"config", "--format=json", "--"});
  config.insert(config.end(), command.operands.begin(), command.operands.end());
  return Json::parse(answer_of(config), "the output of docker compose config");
}

std::string without_caches(const Json& model) {
  Json::Members services = model["services"].members();
  for (auto& [name, service] : services) {
    Json::Members build = service["build"].members();
    std::erase_if(build, [](const auto& member) { return is_among(member.first, "cache_from cache_to"); });
    service = service.with("build", Json::object(build));
  }
  return model.with("services", Json::object(services)).dump();
}

std::optional<Path> first_of(const Path& folder, std::string_view names) {
  for (const std::string_view name : split(names, ' ')) {
    if (::access((folder / name).c_str(), F_OK) == 0) return folder / name;
  }
  return std::nullopt;
}

/// Those that Compose reads by itself, and no longer does once one is named.
Words implied_files(const EngineCommand& command) {
  if (global_option(command, "-f") || global_option(command, "--file")) return {};
  if (const std::optional<std::string> list = environment("COMPOSE_FILE")) {
    const auto names = split(*list, environment("COMPOSE_PATH_SEPARATOR").value_or(":").front());
    return {names.begin(), names.end()};
  }
  Path folder =
      weakly_canonical(std::filesystem::absolute(global_option(command, "--project-directory").value_or(".")));
  for (; folder.has_relative_path(); folder = folder.parent_path()) {
    const auto file = first_of(folder, "compose.yaml compose.yml docker-compose.yml docker-compose.yaml");
    if (!file) continue;
    const auto second = first_of(
        folder, "compose.override.yml compose.override.yaml docker-compose.override.yml docker-compose.override.yaml");
    return second ? Words{*file, *second} : Words{*file};
  }
  return {};
}

}  // namespace

Words bake_with_caches(EngineCommand command, const std::vector<BuildSpec>& specs, const CacheReferences& caches,
                       const std::string& job) {
  // `--set` replaces a target's list, and older releases of bake cannot append, so the whole list is stated.
  std::erase_if(command.flags, sets_cache);
  for (const BuildSpec& spec : specs) {
    const auto add = [&](const char* key, const std::string& cache) {
      command.flags.push_back({"--set", fmt::format("{}.{}={}", spec.name, key, cache)});
    };
    for (const Attributes& cache : spec.cache_from) add("cache-from", cache.string());
    for (const Attributes& cache : spec.cache_to) add("cache-to", cache.string());
    if (spec.only_as_context) continue;
    const BuildTag tag = BuildTag::of(spec, job);
    for (const std::string& cache : caches.imports(tag)) add("cache-from", cache);
    add("cache-to", caches.export_to(tag.tag));
  }
  return command.words();
}

ComposeProject::ComposeProject(const EngineCommand& command) : model{model_with(command, {})} {
  for (const auto& [name, service] : model["services"].members()) {
    const Json build = service["build"];
    if (build.is_null()) continue;
    BuildSpec& spec = builds.emplace_back(BuildSpec{.name = name, .context = build["context"].string()});
    if (!build["dockerfile"].is_null()) spec.dockerfile = Path{spec.context} / build["dockerfile"].string();
    if (!build["dockerfile_inline"].is_null()) spec.dockerfile_text = build["dockerfile_inline"].string();
    spec.target = build["target"].string();
    spec.platforms = parse_platforms(join(build["platforms"].strings(), ","));
  }
}

Words compose_options(const EngineCommand& command, const ComposeProject& project, const CacheReferences& caches,
                      const std::string& job, const Path& file) {
  Json::Members services;
  for (const BuildSpec& spec : project.builds) {
    const BuildTag tag = BuildTag::of(spec, job);
    const Json build =
        Json::object({{"cache_from", caches.imports(tag)}, {"cache_to", Words{caches.export_to(tag.tag)}}});
    services.emplace_back(spec.name, Json::object({{"build", build}}));
  }
  write_file(file, Json::object({{"services", Json::object(services)}}).dump());
  Words options;
  for (const std::string& implied : implied_files(command)) options.push_back("--file=" + implied);
  options.push_back("--file=" + file.native());
  if (without_caches(model_with(command, options)) == without_caches(project.model)) return options;
  throw Error{ErrorKind::failed, "a further Compose file would change the project", Hint{"name its files with -f"}};
}

}  // namespace headroom
