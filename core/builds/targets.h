#pragma once

#include "core/builds/references.h"
#include "core/jobs/engine_command.h"

/// Adds a cache to each of the builds of a bake or of Compose, beside the caches that they have.
namespace headroom {

/// `specs` are what bake makes of `command`. `job` is as for `BuildTag`.
std::vector<std::string> bake_with_caches(EngineCommand command, const std::vector<BuildSpec>& specs,
                                          const CacheReferences& caches, const std::string& job);

/// What Compose makes of a command's files.
struct ComposeProject {
  explicit ComposeProject(const EngineCommand& command);

  Json model;
  std::vector<BuildSpec> builds;  ///< One for each service that has one.
};

/// Compose has no flags for caches, so they go into `file`, which joins the project's own. Returns the options to put
/// before the verb. Throws if they would change anything else about the project.
std::vector<std::string> compose_options(const EngineCommand& command, const ComposeProject& project,
                                         const CacheReferences& caches, const std::string& job, const Path& file);

}  // namespace headroom
