#include "core/builds/builders.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/process.h"
#include "base/text.h"
#include "base/word_list.h"
#include "core/jobs/cache_grant.h"

namespace headroom {
namespace {

/// The values of the lines "KEY: VALUE".
std::vector<std::string_view> values_in(std::string_view text, std::string_view key) {
  std::vector<std::string_view> values;
  for (const std::string_view line : split(text, '\n')) {
    if (trim(line).starts_with(key)) values.push_back(trim(trim(line).substr(key.size())));
  }
  return values;
}

/// In a pod the engine is a sidecar, often reached over TCP, and the cache is at the node's address.
bool is_elsewhere(std::string_view endpoint) {
  if (agent_of_pod()) return false;
  return endpoint.find("://") != std::string_view::npos && !endpoint.starts_with("unix://");
}

/// Empty for the one that buildx chooses.
std::string name_of_builder(const EngineCommand& command) {
  if (!command.values("--builder").empty()) return command.values("--builder").back();
  if (const std::optional<std::string> name = global_option(command, "--builder")) return *name;
  const auto is_buildx = [](const std::string& word) { return word.ends_with("buildx"); };
  if (command.compose || command.verb == "bake" || environment("BUILDX_BUILDER") ||
      std::ranges::any_of(command.head, is_buildx))
    return {};
  // Plain `docker build` stays with the engine's own builder, which has the name of its context.
  return std::string{trim(answer_of(command.client_with({"context", "show"})))};
}

}  // namespace

std::string answer_of(const std::vector<std::string>& words) {
  ProcessResult result = run_process({words});
  if (result.exit_code == 0) return std::move(result.out);
  throw Error{ErrorKind::failed, fmt::format("{} could not say what it would do: {}", words.front(), trim(result.err))};
}

DockerBuilder inspect_docker_builder(const EngineCommand& command) {
  if (is_among(to_lower(environment("DOCKER_BUILDKIT").value_or("1")), "0 f false"))
    throw Error{ErrorKind::failed, "DOCKER_BUILDKIT turns BuildKit off", Hint{"unset it"}};
  std::vector<std::string> inspect = command.client_with({"buildx", "inspect"});
  if (const std::string name = name_of_builder(command); !name.empty()) inspect.push_back("--builder=" + name);
  const std::string answer = answer_of(inspect);
  const std::vector<std::string_view> drivers = values_in(answer, "Driver:");
  if (drivers.size() != 1 || !is_among(drivers.front(), "docker docker-container remote") ||
      std::ranges::any_of(values_in(answer, "Endpoint:"), is_elsewhere) ||
      (drivers.front() != "remote" && is_elsewhere(environment("DOCKER_HOST").value_or("")))) {
    throw Error{ErrorKind::failed, "its builder is not on this host"};
  }
  const auto on_host = [](std::string_view options) { return is_among(R"(network="host")", options); };
  return {.exports_cache =
              drivers.front() != "docker" || !values_in(answer, "org.mobyproject.buildkit.worker.snapshotter:").empty(),
          .isolated = drivers.front() == "docker-container" &&
                      std::ranges::none_of(values_in(answer, "Driver Options:"), on_host)};
}

bool PodmanBuilder::reaches_without_tls(const std::string& host) const {
  return std::ranges::count(insecure, host) + std::ranges::count(insecure, host.substr(0, host.rfind(':'))) > 0;
}

PodmanBuilder inspect_podman(const EngineCommand& command) {
  const Json info = Json::parse(answer_of(command.client_with({"info", "--format=json"})), "the output of podman info");
  if (info["host"]["serviceIsRemote"].boolean()) throw Error{ErrorKind::failed, "its builder is not on this host"};
  const std::string version = info["version"]["Version"].string();
  const std::vector<std::string_view> parts = split(version, '.');
  const auto number = [&](std::size_t i) { return i < parts.size() ? parse_unsigned(parts[i]).value_or(0) : 0; };
  const std::pair<std::uint64_t, std::uint64_t> release{number(0), number(1)};
  if (release < decltype(release){4, 3})
    throw Error{ErrorKind::failed, fmt::format("Podman {} keeps none in a registry", version),
                Hint{"use 4.3 or later"}};
  PodmanBuilder builder{.takes_several_caches = release >= decltype(release){4, 4}};
  for (const auto& [name, registry] : info["registries"].members()) {
    if (registry.is_object() && registry["Insecure"].boolean()) builder.insecure.push_back(name);
  }
  return builder;
}

std::optional<std::string> global_option(const EngineCommand& command, const std::string& name) {
  std::optional<std::string> value;
  for (std::size_t i = 1; i + 1 < command.head.size(); ++i) {
    if (command.head[i] == name) value = command.head[i + 1];
    if (command.head[i].starts_with(name + "=")) value = command.head[i].substr(name.size() + 1);
  }
  return value;
}

}  // namespace headroom
