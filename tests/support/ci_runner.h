#pragma once

#include <deque>
#include <string>
#include <vector>

#include "tests/support/docker_host.h"

namespace headroom::test {

/// The setting that opens the agent's socket to the runners' user.
constexpr const char* kRunnerGroup = "[agent]\ngroup = 'nogroup'\n";

/// A stand-in for GitHub's runner. Each job is a process called Runner.Worker, under a user without rights, which
/// calls the hooks that `.env` names as the real one does.
class GithubRunner {
 public:
  /// Installs the hooks with `install_options`. The user may use the engine's socket, as one in the group docker may.
  GithubRunner(const DockerHost& host, std::string name, const std::vector<std::string>& install_options = {});

  /// Runs the start hook, `script` if that succeeded, and the completion hook.
  Invocation job(const std::string& name, const std::string& script) const;
  /// Open to the jobs.
  const Path& folder() const { return folder_.path(); }

 private:
  const DockerHost& host_;
  std::string name_;
  Scratch folder_;
};

/// Made one after another: a program cannot be run while a child of another thread has it open for writing.
std::deque<GithubRunner> four_runners(const DockerHost& host, const std::string& need);

/// The script of one of a series of jobs, which pulls or builds an image, waits a moment, and then needs it. It ends
/// with 42 if the image has gone by then. `size` is about what it adds to the disk.
std::string busy_job(const DockerHost& host, int number, Bytes size, const std::string& base);

}  // namespace headroom::test
