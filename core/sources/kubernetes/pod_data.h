#pragma once

#include "core/kubernetes/pod_watch.h"
#include "core/sources/kubernetes/node_contents.h"
#include "core/sources/source.h"

namespace headroom {

/// Where pods write.
struct PodPlaces {
  const Folder& kubelet_root;
  const Folder& runtime_root;
  Path logs;
};

/// Adds an item for each pod to a survey of its containerd. It has the pod's writable layers, its volumes on the node's
/// disks and its logs, and is always held. Also says of each container whose it is.
void add_pod_data(const PodPlaces& places, const NodeContents& node, const NodePods& reported,
                  const KubernetesConfig& config, Survey& survey);

}  // namespace headroom
