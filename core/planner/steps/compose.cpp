#include "core/planner/steps/compose.h"

#include <algorithm>

#include "base/text.h"

namespace headroom {
namespace {

using Verb = ComposeRequest::Verb;

/// Compose prints a dollar sign twice.
std::string text_of(const Json& value) {
  std::string text = value.string();
  for (std::size_t at = text.find("$$"); at != std::string::npos; at = text.find("$$", at + 1)) text.erase(at, 1);
  return text;
}

std::vector<Platform> platform_of(const Json& service) {
  const std::string own = service["platform"].string();
  return parse_platforms(own.empty() ? environment("DOCKER_DEFAULT_PLATFORM").value_or("") : own);
}

BuildSpec build_of(const std::string& name, const Json& service, const Reference& image,
                   const ComposeRequest& request) {
  const Json build = service["build"];
  const bool pushed = request.push && !service["image"].is_null();
  BuildSpec spec{.name = name,
                 .context = text_of(build["context"]),
                 .target = build["target"].string(),
                 .platforms = parse_platforms(join(build["platforms"].strings(), ",")),
                 .tags = {image},
                 .outputs = {{{"type", pushed ? "registry" : "docker"}}},
                 .no_cache = build["no_cache"].boolean()};
  // `up` builds only what it will run.
  if (spec.platforms.empty() || request.verb == Verb::up) spec.platforms = platform_of(service);
  if (pushed && spec.platforms.size() > 1) spec.outputs = {{{"type", "image"}, {"push", "true"}}};
  if (!build["dockerfile"].is_null())
    spec.dockerfile = (Path{spec.context} / text_of(build["dockerfile"])).lexically_normal();
  if (!build["dockerfile_inline"].is_null()) spec.dockerfile_text = text_of(build["dockerfile_inline"]);
  for (const auto& [key, value] : build["args"].members()) {
    if (!value.is_null()) spec.args[key] = text_of(value);
  }
  for (const auto& [key, value] : build["additional_contexts"].members()) {
    const std::string source = text_of(value);
    spec.contexts[key] = source.starts_with("service:") ? "target:" + source.substr(8) : source;
  }
  for (const std::string& tag : build["tags"].strings()) spec.tags.push_back(Reference::parse(tag));
  for (const std::string& cache : build["cache_from"].strings())
    spec.cache_from.push_back(Attributes::parse_cache(cache));
  for (const std::string& cache : build["cache_to"].strings()) spec.cache_to.push_back(Attributes::parse_cache(cache));
  spec.uncached_stages = build["no_cache_filter"].strings();
  return spec;
}

enum class Action { none, build, pull };

Action action_for(const Json& service, const Reference& image, const ComposeRequest& request) {
  const bool can_build = !service["build"].is_null() && !request.never_build;
  if (request.verb == Verb::build) return can_build ? Action::build : Action::none;
  const std::string policy = request.pull_policy.empty() ? service["pull_policy"].string() : request.pull_policy;
  const bool can_pull = !service["image"].is_null() && policy != "never" && policy != "build";
  if (request.verb == Verb::pull) return can_pull ? Action::pull : Action::none;
  if (can_build && (request.always_build || policy == "build")) return Action::build;
  if (can_pull && policy == "always") return Action::pull;
  if (request.present.contains(image.string())) return Action::none;
  return can_build ? Action::build : can_pull ? Action::pull : Action::none;
}

}  // namespace

std::vector<BuildSpec> specs_of_compose(const Json& project, const ComposeRequest& request) {
  std::vector<BuildSpec> specs;
  std::vector<BuildSpec> pulls;
  for (const auto& [name, service] : project["services"].members()) {
    if (service["image"].is_null() && service["build"].is_null()) continue;
    const Reference image = Reference::parse(
        service["image"].is_null() ? to_lower(project["name"].string() + "-" + name) : service["image"].string());
    const bool chosen = request.services.empty() || std::ranges::count(request.services, name) > 0;
    const Action action = chosen ? action_for(service, image, request) : Action::none;
    if (action == Action::pull) {
      pulls.push_back({.name = name, .pulls = {image}, .platforms = platform_of(service)});
    } else if (!service["build"].is_null() && request.verb != Verb::pull) {
      specs.push_back(build_of(name, service, image, request));
      specs.back().only_as_context = action == Action::none;
    }
  }
  specs.insert(specs.end(), pulls.begin(), pulls.end());
  return specs;
}

}  // namespace headroom
