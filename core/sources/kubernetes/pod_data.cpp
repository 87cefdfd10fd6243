#include "core/sources/kubernetes/pod_data.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "core/kubernetes/ci_pods.h"
#include "core/sources/layer_folder.h"
#include "os/mounts.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

/// Each container's folder here has the volumes that its image declares, and that the pod does not mount over.
constexpr const char* kCriContainers = "io.containerd.grpc.v1.cri/containers";

/// Any other sort is a mount, which is not this disk's, and where even a look may hang.
constexpr std::array kVolumesOnDisk{"kubernetes.io~empty-dir", "kubernetes.io~configmap", "kubernetes.io~git-repo"};

class PodData {
 public:
  PodData(const NodeContents& node, const NodePods& reported, Listing& listing)
      : node_{node}, reported_{reported}, listing_{listing} {}

  void add_writable_layers() {
    for (const auto& [uid, local] : node_.pods) {
      for (const ContainerdHolder* container : local.containers) {
        owners_[container->name] = uid;
        for (const std::size_t top : container->tops) {
          if (listing_.layers[top].stamp.empty()) give(uid, top);
        }
      }
    }
  }

  void add_image_volumes(const Folder& runtime_root) {
    for (Layer& layer : listing_.layers) {
      if (layer.path.empty() && layer.root == runtime_root.path()) layer.except.emplace_back(kCriContainers);
    }
    const LayerFolder place{runtime_root, kCriContainers};
    const std::optional<Folder> folder = place.open();
    for (const std::string& id : folder ? folder->names() : std::vector<std::string>{}) {
      const std::size_t layer = add_layer(listing_, place.layer(id, "volumes"));
      listing_.layers[layer].held = true;
      if (owners_.contains(id)) give(owners_.at(id), layer);
    }
  }

  void add_pod_folders(const Folder& kubelet_root) {
    const LayerFolder place{kubelet_root, "pods"};
    const std::optional<Folder> folder = place.open();
    listing_.roots.push_back(kubelet_root.path());
    if (place.root() != kubelet_root.path()) listing_.roots.push_back(place.root());
    for (const auto& [uid, local] : node_.pods) {
      if (!folder || !local.folder_changed) continue;
      Layer rest = place.layer(uid, "metadata");
      for (const char* mounts : {"/volumes", "/volume-subpaths", "/volumeDevices"})
        rest.except.push_back(rest.path + mounts);
      give(uid, add_layer(listing_, std::move(rest)));
      for (const char* sort : kVolumesOnDisk) {
        const std::string path = fmt::format("{}/volumes/{}", uid, sort);
        if (folder->stat(path)) give(uid, add_layer(listing_, place.layer(path, "volumes")));
      }
    }
  }

  /// A pod's folder is called NAMESPACE_NAME_UID, and outlasts its others.
  void add_logs(const Path& logs) {
    const std::optional<Folder> folder = Folder::open(logs);
    for (const std::string& name : folder ? folder->names() : std::vector<std::string>{}) {
      const std::vector<std::string_view> parts = split(name, '_');
      if (parts.size() != 3) continue;
      Item& pod = give(std::string{parts[2]}, add_layer(listing_, {.root = logs, .path = name, .owner = "logs"}));
      if (pod.names.empty()) pod.names = {fmt::format("{}/{}", parts[0], parts[1])};
    }
  }

  /// The API server's word is the newer.
  const Pod* find(const std::string& uid) const {
    if (reported_.by_uid.contains(uid)) return &reported_.by_uid.at(uid);
    return node_.pods.contains(uid) ? &node_.pods.at(uid).pod : nullptr;
  }

 private:
  Item& give(const std::string& uid, std::size_t layer) {
    const auto [known, added] = items_.try_emplace(uid, listing_.items.size());
    if (added) listing_.items.push_back(item_for(uid));
    listing_.layers[layer].part_of = uid;
    listing_.layers[layer].held = false;  // The item holds it, and so shows it as its own.
    Item& pod = listing_.items[known->second];
    pod.layers.push_back(layer);
    return pod;
  }

  Item item_for(const std::string& uid) const {
    Item item{.kind = ItemKind::pod, .id = "pod/" + uid, .hold = in_use("a pod's data is the kubelet's to remove")};
    if (const Pod* pod = find(uid)) {
      if (!pod->name.empty()) item.names = {pod->full_name()};
      item.last_used = item.arrived = pod->created;
    }
    return item;
  }

  const NodeContents& node_;
  const NodePods& reported_;
  Listing& listing_;
  std::map<std::string, std::size_t> items_;   ///< By uid.
  std::map<std::string, std::string> owners_;  ///< The uid for each container.
};

/// Its plugins' folder has the mounts of shared volumes.
Layer rest_of_kubelet(const PodPlaces& places) {
  const Path& root = places.kubelet_root.path();
  Layer rest{
      .root = root, .except = {"pods", "plugins", std::string{Ballast::kFolder}}, .owner = "metadata", .held = true};
  for (const Path& other : {places.runtime_root.path(), places.logs}) {
    if (lies_in(other, root)) rest.except.push_back(other.lexically_relative(root));
  }
  return rest;
}

}  // namespace

void add_pod_data(const PodPlaces& places, const NodeContents& node, const NodePods& reported,
                  const KubernetesConfig& config, Survey& survey) {
  PodData data{node, reported, survey.listing};
  data.add_writable_layers();
  data.add_image_volumes(places.runtime_root);
  data.add_pod_folders(places.kubelet_root);
  data.add_logs(places.logs);
  add_layer(survey.listing, rest_of_kubelet(places));

  for (const auto& [uid, local] : node.pods) {
    const Pod& pod = *data.find(uid);
    const std::optional<CiPod> job = as_ci_pod(pod, config);
    for (const ContainerdHolder* container : local.containers) {
      const auto facts = std::ranges::find(survey.containers, container->name, &ContainerFacts::id);
      if (facts == survey.containers.end()) continue;
      facts->name = pod.full_name();
      facts->labels = pod.labels;
      facts->pod = uid;
      facts->project = job ? job->project : "";
    }
  }
}

}  // namespace headroom
