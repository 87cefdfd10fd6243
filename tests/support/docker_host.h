#pragma once

#include <string>
#include <vector>

#include "tests/support/images.h"
#include "tests/support/lab.h"
#include "tests/support/program.h"

namespace headroom::test {

/// A layer with a shell and the usual tools, for images that run and build.
TestLayer busybox_layer();

/// A layer that is quick to push and pull, as it compresses well: `count` files of `each` bytes in folders of 100.
TestLayer plain_layer(const std::string& name, std::size_t count, Bytes each);

/// A running agent, stopped with SIGTERM at the end.
class RunningAgent {
 public:
  /// Returns once it listens and has made its first scan.
  explicit RunningAgent(const Headroom& headroom, const std::vector<std::string>& arguments = {});
  ~RunningAgent();

  std::string log() const { return process_.err(); }
  /// Waits for `text` to stand in the log so many times.
  bool logs(const std::string& text, int times = 1) const;
  Process& process() { return process_; }
  ProcessResult stop();

 private:
  Process process_;
};

/// A Docker engine alone on a small disk, a registry elsewhere, and headroom set up for that engine.
struct DockerHost {
  struct Options {
    DockerStore store = DockerStore::classic;
    std::string filesystem = "ext4";
    Bytes size = mib(400);
    std::optional<std::uint64_t> inodes;
    std::string config = "min_age = 0\n";
    bool state_on_disk = false;
    bool private_mount = false;
  };

  explicit DockerHost(const Options& options);

  /// Pushes an image, and returns its reference.
  std::string publish(const std::string& name, const std::vector<TestLayer>& layers) const;
  std::string pull(const std::string& name, const std::vector<TestLayer>& layers) const;
  /// Builds with BuildKit, from a context that has the Dockerfile and `files`.
  void build(const std::string& tag, const std::string& dockerfile, const std::vector<File>& files = {}) const;
  bool has(const std::string& image) const;

  /// The disk's entry in `status`.
  Json status() const;
  /// Prunes until `more` is available beyond what is now.
  Json prune(Bytes more, std::vector<std::string> arguments = {}, int expected_exit_code = 0) const;

  LoopFilesystem disk;
  Space empty;  ///< What the disk used before the engine came.
  LabRegistry registry;
  LabDocker docker;
  Headroom headroom;
};

/// The "name" of each entry in a list of a command's output.
std::vector<std::string> names_in(const Json& list);

}  // namespace headroom::test
