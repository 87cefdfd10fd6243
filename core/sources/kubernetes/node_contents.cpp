#include "core/sources/kubernetes/node_contents.h"

#include <algorithm>

#include "base/error.h"
#include "base/log.h"
#include "core/sources/containerd/containers.h"
#include "core/sources/containerd/source.h"
#include "core/sources/layer_folder.h"

namespace headroom {
namespace {

std::string label_of(const ContainerdHolder& holder, const std::string& key) {
  const auto found = holder.labels.find(key);
  return found == holder.labels.end() ? "" : found->second;
}

/// The record has the kubelet's request as it came. The container's own labels are mixed with its image's.
void read_sandbox(const ContainerdHolder& sandbox, NodeContents& node) try {
  const Json request = json_in(sandbox.cri_sandbox, "the record of sandbox " + sandbox.name)["Metadata"]["Config"];
  const std::string uid = request["metadata"]["uid"].string();
  if (uid.empty()) return;
  Pod& pod = node.pods[uid].pod;
  pod.name_space = request["metadata"]["namespace"].string();
  pod.name = request["metadata"]["name"].string();
  pod.labels = short_texts_in(request["labels"]);
  pod.annotations = short_texts_in(request["annotations"]);
  if (const Path logs = request["log_directory"].string(); logs.is_absolute()) node.logs = logs.parent_path();
} catch (const Error& error) {
  log::debug("{}", error.what());  // It costs that pod its project, while the API server is down.
}

}  // namespace

bool is_sandbox(const ContainerdHolder& container) {
  return label_of(container, "io.cri-containerd.kind") == "sandbox";
}

NodeContents read_node(const Folder& kubelet_root, const std::vector<ContainerdHolder>& holders) {
  NodeContents node;
  for (const ContainerdHolder& holder : holders) {
    if (holder.name_space != kKubernetesNamespace) continue;
    if (!holder.cri_sandbox.empty()) read_sandbox(holder, node);
    // The kubelet sets these last, so neither a pod's nor an image's own labels can take their place.
    const std::string uid = label_of(holder, "io.kubernetes.pod.uid");
    if (holder.kind != ContainerdHolder::Kind::container || uid.empty()) continue;
    NodeContents::LocalPod& local = node.pods[uid];
    local.pod.name_space = label_of(holder, "io.kubernetes.pod.namespace");
    local.pod.name = label_of(holder, "io.kubernetes.pod.name");
    local.pod.created = local.containers.empty() ? holder.updated : std::min(local.pod.created, holder.updated);
    local.containers.push_back(&holder);
  }
  const std::optional<Folder> folder = LayerFolder{kubelet_root, "pods"}.open();
  if (!folder) {
    throw Error{ErrorKind::failed, (kubelet_root.path() / "pods").native() + " is not a folder",
                Hint{"mount it there, as headroom follows no symlink"}};
  }
  for (const std::string& uid : folder->names()) {
    const std::optional<struct stat> status = folder->stat(uid);
    if (status && S_ISDIR(status->st_mode) && uid != "lost+found") node.pods[uid].folder_changed = modified_at(*status);
  }
  for (auto& [uid, local] : node.pods) local.pod.uid = uid;
  return node;
}

}  // namespace headroom
