#pragma once

#include <memory>
#include <mutex>

#include "core/kubernetes/kubelet.h"
#include "core/kubernetes/pod_watch.h"
#include "core/sources/containerd/source.h"

namespace headroom {

extern const SourceKind kKubernetesKind;

/// A node: all that the `containerd` source has, and what pods write. The kubelet's images may go unless a pod needs
/// them, and from the first survey on, the node's disks count as full where the kubelet begins to evict.
class KubernetesSource : public Source {
 public:
  explicit KubernetesSource(SourceConfig config);

  const SourceKind& kind() const override { return kKubernetesKind; }
  std::string name() const override { return runtime_.name(); }

  Survey survey(Purpose purpose) override;
  Removal remove(const Item& item) override;
  void follow(const std::stop_token& stop, const std::function<void(const Activity&)>& report) override;

 private:
  void connect();
  void add_pods(const Folder& runtime_root, const std::vector<ContainerdHolder>& holders, Survey& survey);
  void draw_lines(Survey& survey);
  TimePoint runtime_changed();

  SourceConfig config_;
  Path root_;
  ContainerdSource runtime_;
  std::once_flag connected_;
  std::shared_ptr<PodWatch> pods_;       ///< Null if no API server is named.
  std::optional<KubeletWatch> kubelet_;  ///< Likewise.
  Path logs_ = "/var/log/pods";
  std::shared_ptr<const void> lines_;
  std::mutex mutex_;
  Path database_;  ///< containerd's, once a survey has found it. `follow` reads it, under the mutex.
};

}  // namespace headroom
