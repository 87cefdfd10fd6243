#include "core/sources/kubernetes/images.h"

#include <fmt/core.h>

#include <algorithm>

#include "core/sources/containerd/source.h"
#include "model/naming.h"
#include "oci/reference.h"

namespace headroom {
namespace {

using LocalPod = NodeContents::LocalPod;

/// Whether this may be a pod that the kubelet is starting, and that the API server has not reported. A watch can
/// stall unnoticed, so it is the node's own files that show whether the list is whole.
bool is_unknown(const LocalPod& local, const NodePods& reported, const std::vector<ContainerFacts>& containers) {
  const std::string& uid = local.pod.uid;
  if (!local.folder_changed || reported.by_uid.contains(uid) || std::ranges::count(reported.deleted, uid) > 0)
    return false;
  // A static pod may never get a mirror. Its containers hold their images.
  const std::string source = local.pod.annotation("kubernetes.io/config.source");
  if ((source == "file" || source == "http") &&
      !std::ranges::all_of(local.containers, [](auto* each) { return is_sandbox(*each); }))
    return false;
  // A folder can outlast its pod for good, as when a volume cannot be unmounted.
  const auto runs = [&](const ContainerdHolder* holder) {
    const auto facts = std::ranges::find(containers, holder->name, &ContainerFacts::id);
    return facts != containers.end() && facts->running;
  };
  return !reported.listed || *local.folder_changed >= *reported.listed || std::ranges::any_of(local.containers, runs);
}

/// The one that has the snapshot beneath the container's own. Its name may have moved to another since.
Item* image_of(const ContainerdHolder& container, Listing& listing) {
  const auto rank = [&](const Item& image) {
    return std::pair{std::ranges::count(image.names, container.target) == 0, image.layers.size()};
  };
  Item* best = nullptr;
  for (Item& image : listing.items) {
    if (!is_kubelets_image(image) || container.layers.size() < 2) continue;
    if (std::ranges::binary_search(image.layers, container.layers[1]) && (best == nullptr || rank(image) < rank(*best)))
      best = &image;
  }
  return best;
}

void note_uses(const NodeContents& node, Survey& survey) {
  for (const auto& [uid, local] : node.pods) {
    for (const ContainerdHolder* container : local.containers) {
      Item* image = image_of(*container, survey.listing);
      if (image == nullptr) continue;
      image->hold = in_use("used by pod " + local.pod.full_name());
      if (is_sandbox(*container)) continue;  // Its image is no project's.
      image->last_used = std::max(image->last_used, container->updated);
      const auto facts = std::ranges::find(survey.containers, container->name, &ContainerFacts::id);
      if (facts != survey.containers.end()) facts->image_id = image->id;
    }
  }
}

}  // namespace

bool is_kubelets_image(const Item& item) {
  return item.kind == ItemKind::image && item.id.substr(0, item.id.find('/')) == kKubernetesNamespace;
}

std::string word_for_image(const std::string& named) {
  // Beside a digest, the runtime passes over the tag.
  const std::optional<Reference> reference = Reference::try_parse(named);
  return reference && reference->digest ? reference->at(*reference->digest).familiar() : familiar_name(named);
}

void hold_images(const NodeContents& node, const NodePods& reported, Survey& survey) {
  note_uses(node, survey);
  std::map<std::string, const Pod*> namers;
  for (const auto& [uid, pod] : reported.by_uid) {
    for (const std::string& image : pod.images) namers[word_for_image(image)] = &pod;
  }
  const auto unknown = std::ranges::find_if(
      node.pods, [&](const auto& entry) { return is_unknown(entry.second, reported, survey.containers); });
  const bool knows_all = reported.listed && unknown == node.pods.end();

  for (Item& image : survey.listing.items) {
    if (!is_kubelets_image(image) || image.hold) continue;
    std::vector<std::string> words = words_for(image);
    words.insert(words.end(), image.names.begin(), image.names.end());  // One is the id by which the kubelet knows it.
    for (const std::string& word : words) {
      if (namers.contains(word)) image.hold = in_use("named by pod " + namers.at(word)->full_name());
    }
    if (!image.hold && !knows_all) image.hold = in_use("a pod that the API server has not reported may need it");
  }
  if (knows_all) return;
  // With a healthy watch, a pod is unknown only for the moment by which the kubelet heard of it sooner.
  const bool is_passing = reported.listed && !reported.problem &&
                          wall_time() - unknown->second.folder_changed.value() < KubernetesApi::kPatience;
  if (is_passing) return;
  survey.warnings.push_back(
      "the kubelet's images are not pruned, as not all of its pods are known: " +
      reported.problem.value_or(
          reported.listed
              ? fmt::format("the API server has not reported the pod {}; check the node's name", unknown->first)
              : "the API server has not answered yet"));
}

}  // namespace headroom
