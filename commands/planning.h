#pragma once

#include <vector>

#include "commands/arguments.h"
#include "core/planner/planner.h"
#include "core/planner/steps/bake.h"

/// What the commands that plan or merge have in common.
namespace headroom {

/// The flags of `docker buildx build`, and CONTEXT.
std::vector<Option> build_options();

/// The build that those flags state.
BuildSpec read_build(const Arguments& arguments);

/// Applies the flags that count for a bake target as they do for a single build.
void apply_build_flags(const Arguments& arguments, BuildSpec& spec);

/// Every value of `--platform`.
std::vector<Platform> read_platforms(const Arguments& arguments);

/// Those, or else what Docker takes from `DOCKER_DEFAULT_PLATFORM`. Bake and Podman do not read that.
std::vector<Platform> read_docker_platforms(const Arguments& arguments);

/// The container builder that buildx would use; empty for the engine's own.
std::string chosen_builder(const Arguments& arguments);

/// Whether a buildx builder runs in a container that does not share the host's network.
bool is_isolated(const std::string& builder);

/// From the configuration and the caller's Docker settings.
RegistrySettings registry_settings(const Arguments& arguments);

/// For a request, from the client that `command` starts. It is empty if there is no buildx.
std::function<std::string()> buildx_version_of(std::vector<std::string> command = {"docker", "buildx"});

AskHost host_asker(const Arguments& arguments);

/// The caller's registries, store and history of builds, as `--state`, `--history` and `--offline` name them.
struct CallersPlanner {
  explicit CallersPlanner(const Arguments& given);
  Plan plan(const PlanRequest& request);

  const Arguments& arguments;
  RegistryClient registries;
  PlanStore store;
  BuildHistory history;
};

}  // namespace headroom
