#pragma once

#include <string>
#include <vector>

#include "core/jobs/engine_command.h"
#include "core/planner/steps/build_spec.h"

namespace headroom {

/// One target of a build that is run a platform at a time.
struct SerialTarget {
  struct Part {
    Platform platform;
    std::vector<std::string> command;  ///< Pushes that platform alone, and writes `metadata`.
    Path metadata;
  };

  BuildSpec spec;
  std::vector<Part> parts;
};

struct SerialBuild {
  std::vector<SerialTarget> targets;
  bool uses_engines_builder = false;

  std::size_t parts() const;
};

/// Divides a build, a bake or a build of Compose. `folder` takes the files that the parts need. Throws a usage error
/// that says why, if the parts' results could not be joined again.
SerialBuild divide_build(const EngineCommand& command, const Path& folder);

}  // namespace headroom
