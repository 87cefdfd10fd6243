#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/json.h"
#include "core/planner/steps/build_spec.h"

namespace headroom {

/// What a command of Compose is asked to do with a project's services.
struct ComposeRequest {
  enum class Verb { build, pull, up };

  Verb verb = Verb::build;
  std::vector<std::string> services;  ///< Empty: all that the project has.
  bool push = false;
  bool always_build = false;
  bool never_build = false;
  std::string pull_policy;        ///< In place of each service's own.
  std::set<std::string> present;  ///< The engine's images, fully qualified.
};

/// The builds, and then the pulls, that it comes to. `project` is the output of `docker compose config --format json`.
std::vector<BuildSpec> specs_of_compose(const Json& project, const ComposeRequest& request);

}  // namespace headroom
