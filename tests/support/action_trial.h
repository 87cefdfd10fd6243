#pragma once

#include <string>

#include "tests/support/hosted_runner.h"
#include "tests/support/images.h"

namespace headroom::test {

/// A loopback stand-in for GitHub that has one release of acme/headroom: the program at hand.
class ReleaseServer {
 public:
  ReleaseServer();

  static std::string url() { return "http://127.0.0.1:8089"; }
  /// The tarball's path, from the server's top.
  static std::string asset();
  const Path& folder() const { return folder_.path(); }

 private:
  Scratch folder_;
  Process server_;
};

/// A base for linux/amd64 and linux/arm64 that takes 270 and 320 MB in Docker's containerd store. Its files compress
/// 2.8 to 1, as the median layer of the official images does.
Image large_base();

/// Runs workflows on a runner through act, in which `acme/headroom@v1` is this checkout's Action.
class Workflows {
 public:
  explicit Workflows(const HostedRunner& runner);

  /// The log of a job with these steps, which follow a checkout of `/home/runner/project`. Its cache outlasts it.
  ProcessResult run(const std::string& steps, const std::string& environment = "github-hosted") const;
  /// Puts a file into the project.
  void add(const Path& name, const std::string& content) const;
  /// Where act keeps the cache, as the test sees it.
  Path cache() const { return runner_.outside("/opt/lab/cache"); }

 private:
  const HostedRunner& runner_;
};

/// The Action as a step. `inputs` is YAML on one line, such as "need: 1GB, keep: java".
std::string action_step(const std::string& inputs = {}, const std::string& id = "room");
/// Builds the project for both platforms, and pushes it.
std::string build_step(const std::string& tag);

}  // namespace headroom::test
