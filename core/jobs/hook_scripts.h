#pragma once

#include <string>
#include <vector>

#include "core/jobs/ci.h"

namespace headroom {

/// The two commands that a CI system should run, as words.
struct HookCommands {
  std::vector<std::string> started;
  std::vector<std::string> completed;
};

/// Each returns what to tell the operator. A file that headroom did not write is never replaced.
std::string install_github_hooks(const HookCommands& commands, const Path& folder, const std::vector<Path>& runners);
std::string install_buildkite_hooks(const HookCommands& commands, const Path& folder);
std::string gitlab_hook_settings(const HookCommands& commands);

}  // namespace headroom
