#pragma once

#include <array>
#include <string>
#include <vector>

#include "base/folder.h"
#include "core/jobs/ci.h"
#include "os/groups.h"

namespace headroom {

/// The two commands that a CI system should run, as words.
struct HookCommands {
  std::vector<std::string> started;
  std::vector<std::string> completed;
  bool checks_budgets = false;  ///< `completed` may fail the job.
};

/// The scripts that a GitHub runner's `.env` names, for a job's start and its end.
std::array<std::optional<Path>, 2> github_hooks_of(const Folder& runner);

/// Each returns what to tell the operator. A file that headroom did not write is never replaced. Run by root, the
/// first also adds each runner's owner to the group of the agent's socket.
std::string install_github_hooks(const HookCommands& commands, const Path& folder, const std::vector<Path>& runners,
                                 const std::optional<Group>& group);
std::string install_buildkite_hooks(const HookCommands& commands, const Path& folder);
std::string gitlab_hook_settings(const HookCommands& commands);

}  // namespace headroom
