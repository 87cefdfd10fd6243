#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "tests/support/ci_runner.h"

namespace headroom::test {

constexpr Bytes mb(std::uint64_t count) { return {count * 1'000'000}; }

/// Where today's Docker builds.
enum class Builder { classic, containerd, container };
inline constexpr std::array kAllBuilders{Builder::classic, Builder::containerd, Builder::container};

/// Names a test's instances, and so says which parts of the lab they need.
std::string name_of(Builder builder);

/// Today's Docker as it comes, with a pulled base, and headroom at its defaults but for a ballast that suits the disk.
struct BuildHost : DockerHost {
  static constexpr Bytes kSmallDisk = mb(1500);

  struct Disk {
    Bytes size = kSmallDisk;
    bool in_memory = false;
    bool private_mount = false;
  };

  explicit BuildHost(Builder kind) : BuildHost{kind, Disk{}} {}
  BuildHost(Builder kind, Disk made);

  /// The arguments of docker for a build of `steps` on the base, whose Dockerfile is written to `context`.
  std::vector<std::string> build_arguments(const Path& context, const std::string& steps,
                                           const std::vector<std::string>& flags = {"--output=type=cacheonly"}) const;
  /// The same as a line of a runner's job.
  std::string build_script(const Path& context, const std::string& steps,
                           const std::vector<std::string>& flags = {"--output=type=cacheonly"}) const;
  std::vector<std::string> push_as(const std::string& name) const;

  /// Fills the disk with a file that headroom knows nothing of, until just so much is available.
  void leave_available(Bytes available) const;
  /// How many times a byte that a step writes is on the disk after a push.
  std::uint64_t copies() const;

  Builder builder;
  std::string base;
  std::optional<RunningAgent> agent;
};

/// A step that writes so much that does not compress, and that no other build has run.
std::string noise_step(Bytes size, const std::string& then = "true");
/// A command that writes zeros as fast as the machine can.
std::string write_zeros(Bytes size, const std::string& file = "/zeros");

/// How a series of builds or jobs ended.
struct Outcomes {
  int succeeded = 0;
  int cancelled = 0;
  int out_of_space = 0;
  int failed_otherwise = 0;
  std::string errors;

  void add(const ProcessResult& result);
  int failed() const { return out_of_space + failed_otherwise; }
};

/// Three loops of builds with `--push` and no hook. Each has two steps, which write and then sleep.
struct OverlappingBuilds {
  int count = 0;
  Bytes least_step;
  Bytes largest_step;
  int cancel_one_in = 0;  ///< Those get SIGINT at a random moment of their steps.
  double noise = 1;       ///< The part of what a step writes that does not compress.
  int longest_sleep = 2;  ///< In seconds, of which it sleeps at least one.

  Outcomes run(const BuildHost& host) const;
};

/// Six runners at once start a job that the host has never seen, and that needs 30% of its disk.
Outcomes run_first_time_jobs(const BuildHost& host);

}  // namespace headroom::test
