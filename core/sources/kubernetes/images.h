#pragma once

#include <string>

#include "core/kubernetes/pod_watch.h"
#include "core/sources/kubernetes/node_contents.h"
#include "core/sources/source.h"

namespace headroom {

/// Whether the item is one of the kubelet's images, rather than of another namespace.
bool is_kubelets_image(const Item& item);

/// An image as a pod's spec names it, in the form that `words_for` has.
std::string word_for_image(const std::string& named);

/// Holds each of the kubelet's images that a pod names, and all of them while the node has a pod whose spec is not
/// known. Also gives each container its image, and counts the container's start as a use of that.
void hold_images(const NodeContents& node, const NodePods& reported, Survey& survey);

}  // namespace headroom
