#pragma once

#include <string>

#include "base/folder.h"
#include "model/listing.h"

namespace headroom {

/// A folder of layers under an engine's root. Operators sometimes mount another disk there; it then is the root of
/// its layers, since no path beneath a root may cross a mount.
class LayerFolder {
 public:
  LayerFolder(const Folder& root, const std::string& relative);

  /// The layer at `name` in this folder, or the folder itself for an empty name.
  Layer layer(const std::string& name, std::string owner) const;
  /// A path in this folder, as `Layer::path` and `Layer::except` want it.
  std::string path_of(const std::string& name) const;

  const Path& root() const { return root_; }
  Path path() const { return prefix_.empty() ? root_ : root_ / prefix_; }
  std::optional<Folder> open() const;

 private:
  Path root_;
  std::string prefix_;
};

/// Appends a layer to a listing, and returns its position.
inline std::size_t add_layer(Listing& listing, Layer layer) {
  listing.layers.push_back(std::move(layer));
  return listing.layers.size() - 1;
}

}  // namespace headroom
