#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/kubernetes/pod.h"
#include "core/sources/containerd/store.h"

namespace headroom {

/// What the node's own files say of its pods, whether or not the API server answers. It points to the holders.
struct NodeContents {
  struct LocalPod {
    Pod pod;  ///< Its uid, and what its sandbox has of its names, labels and annotations.
    std::vector<const ContainerdHolder*> containers;  ///< Its sandboxes too.
    /// When its folder in the kubelet's root last changed. The kubelet makes that before it pulls anything.
    std::optional<TimePoint> folder_changed;
  };

  std::map<std::string, LocalPod> pods;  ///< By uid.
  Path logs;                             ///< The folder of all pods' logs. Empty if no sandbox says.
};

NodeContents read_node(const Folder& kubelet_root, const std::vector<ContainerdHolder>& holders);

bool is_sandbox(const ContainerdHolder& container);

}  // namespace headroom
