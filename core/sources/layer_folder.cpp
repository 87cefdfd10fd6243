#include "core/sources/layer_folder.h"

namespace headroom {

LayerFolder::LayerFolder(const Folder& root, const std::string& relative) : root_{root.path()}, prefix_{relative} {
  const std::optional<struct stat> status = root.stat(relative);
  if (status && S_ISDIR(status->st_mode) && !root.child(relative)) root_ /= std::exchange(prefix_, {});
}

std::string LayerFolder::path_of(const std::string& name) const {
  return prefix_.empty() || name.empty() ? prefix_ + name : prefix_ + "/" + name;
}

Layer LayerFolder::layer(const std::string& name, std::string owner) const {
  return {.root = root_, .path = path_of(name), .owner = std::move(owner)};
}

std::optional<Folder> LayerFolder::open() const {
  const std::optional<Folder> root = Folder::open(root_);
  return root ? root->child(prefix_) : std::nullopt;
}

}  // namespace headroom
