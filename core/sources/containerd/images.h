#pragma once

#include <string>
#include <vector>

#include "core/sources/containerd/store.h"

namespace headroom {

/// containerd has a record for each name. An image is all those of one namespace with one target.
struct ContainerdImage {
  std::size_t item = 0;  ///< Its position in the listing.
  std::vector<const ContainerdHolder*> records;
};

/// Appends an item for each image, with what its records and the other holders say of it. Its id is its target.
/// Naming it is the caller's.
std::vector<ContainerdImage> add_containerd_images(const std::vector<ContainerdHolder>& holders, Listing& listing);

}  // namespace headroom
