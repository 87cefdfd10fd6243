#pragma once

#include <optional>
#include <string_view>

#include "core/kubernetes/pod_watch.h"
#include "os/process_tree.h"

/// Which processes are whose pod's. The kubelet and the runtime name the cgroups, so this is not a pod's own word.
namespace headroom {

/// Whether it is the cgroup of some pod, known or not, or lies in one.
bool is_cgroup_of_a_pod(std::string_view cgroup);

/// The pod whose uid or container it is named after. A pod can name the cgroups inside its own, so the outermost name
/// counts. Null if there is none.
const Pod* pod_of_cgroup(std::string_view cgroup, const NodePods& pods);

/// The oldest of a pod's processes. That is its sandbox's, which lasts as long as the pod.
std::optional<ProcessId> first_process_of(const std::string& uid, const NodePods& pods);

}  // namespace headroom
