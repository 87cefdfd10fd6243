#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "tests/support/lab.h"

namespace headroom::test {

/// Kubernetes with one node, through scripts/lab-cluster. Its client is kubectl. A lab can have one at a time, and a
/// test that uses it has `OnKubernetes` in its name.
class LabCluster : public LabDaemon {
 public:
  static constexpr const char* kNode = "node1";
  /// Where pods and the lab reach the node.
  static constexpr const char* kNodeAddress = "10.88.0.1";
  /// The sandboxes' image, which is always on the node. It holds busybox.
  static constexpr const char* kPauseImage = "127.0.0.1:1/pause:lab";

  /// The node's /var/lib is `data`/lib, and its /var/log is `data`/log.
  explicit LabCluster(const Path& data) : LabDaemon{"cluster", "kubectl", data} {}

  /// Where the lab sees one of the node's paths under /var/lib or /var/log.
  Path outside(const Path& path) const { return data() / path.lexically_relative("/var"); }

  /// Creates or changes the objects in a YAML or JSON text.
  void apply(const std::string& objects) const;
  /// The administrator's request to the API server, which costs less than kubectl. Null for what is not found. Throws
  /// for any other refusal.
  Json ask(const std::string& method, const std::string& path, const Json& body = {}) const;
  Json get(const std::string& path) const { return ask("GET", path); }
  /// Helm's stdout. Throws unless it succeeds.
  std::string helm(std::vector<std::string> arguments) const;

  /// `other`, run among the node's mounts, processes and cgroups, with ctr and kubectl on PATH.
  Invocation on_node(Invocation other) const;
  /// The stdout of a shell script on the node. Throws unless it succeeds.
  std::string shell(const std::string& script) const { return output_of(on_node({{"sh", "-ec", script}})); }

  /// The API server's audit events: all requests of service accounts outside kube-system, and the kubelet's questions
  /// about its callers' rights.
  std::vector<Json> audit_log() const;

  /// The `[[source]]` table for a headroom that runs `on_node`.
  static std::string source();
};

}  // namespace headroom::test
