#pragma once

#include <string>
#include <vector>

#include "tests/support/images.h"
#include "tests/support/lab_cluster.h"

/// Pods as the CI systems make them, and the chart, on the lab's cluster.
namespace headroom::test {

/// Busybox with all its commands.
TestLayer shell_layer();

/// An image for Docker-in-Docker with the containerd store, which declares /var/lib/docker a volume as Docker's own
/// does. It has the libraries and the settings; `with_docker` mounts the lab's programs.
Image docker_image();

/// The description of a pod in the namespace `default`, which runs one script and is not restarted. Its container
/// `job` has an `emptyDir` at /work.
class JobPod {
 public:
  JobPod(std::string name, const std::string& image, const std::string& script);

  /// These give it the labels and annotations of a job for `project`, such as "acme/web".
  JobPod& of_arc(const std::string& project);
  JobPod& of_gitlab(const std::string& project);
  JobPod& of_buildkite(const std::string& pipeline);

  /// Adds a privileged sidecar with dockerd, as ARC does. Both containers must have the `docker_image`.
  JobPod& with_docker();
  /// Adds what `headroom run` needs to reach the node's cache. The program is /headroom/headroom.
  JobPod& with_cache(const std::string& headroom_image);

  Json object() const;

 private:
  void mount(const std::string& path, const Json& volume);

  std::string name_;
  Json container_;
  Json::Members labels_;
  Json::Members annotations_;
  std::vector<Json> environment_;
  std::vector<Json> mounts_;
  std::vector<Json> volumes_;
  std::vector<Json> init_containers_;
};

/// A pod that is in the cluster for as long as this lives.
class RunningPod {
 public:
  RunningPod(const LabCluster& cluster, const JobPod& pod);
  RunningPod(const RunningPod&) = delete;
  RunningPod& operator=(const RunningPod&) = delete;
  ~RunningPod();

  const std::string& name() const { return name_; }
  const std::string& uid() const { return uid_; }
  Json status() const;
  /// Waits until it has succeeded or failed, and returns the status. Throws if that takes longer than `limit`.
  Json await_end(Duration limit = std::chrono::minutes{3}) const;
  /// Waits until the script has made this file in /work. Throws, with the pod's story, if it ends or takes too long.
  void await_file(const std::string& name) const;
  /// Makes an empty file in /work.
  void touch(const std::string& name) const;
  /// The node's path of /work.
  std::string work() const;
  /// Its description, events and output, for a failure's message.
  std::string story() const;

 private:
  const LabCluster& cluster_;
  std::string name_;
  std::string uid_;
};

/// The image and the chart that scripts/package-kubernetes has left in build/dist, pushed to a registry. Throws if they
/// are older than the program or the chart's sources.
class PublishedChart {
 public:
  static constexpr const char* kNamespace = "headroom";

  PublishedChart(const LabCluster& cluster, const LabRegistry& registry);

  static Path archive();
  std::string image() const;

  /// Installs it from the registry, or upgrades it, with these `--set` values. Returns once the agent is ready.
  void install(const std::vector<std::string>& values = {}) const;
  void uninstall() const;

  /// The answer of the program in the agent's pod, with `--json`.
  Json json(const std::vector<std::string>& arguments) const;
  /// What the agent's present container has logged.
  std::string log() const;
  /// The agent's pod, or null.
  Json pod() const;

 private:
  const LabCluster& cluster_;
  std::string registry_;
};

}  // namespace headroom::test
