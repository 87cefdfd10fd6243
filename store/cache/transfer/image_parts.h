#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "oci/manifest.h"
#include "store/cache/transfer/transfer.h"

namespace headroom {

/// Everything that makes up an image or an index, each part once.
struct ImageParts {
  /// How to get at the parts.
  struct Supply {
    std::function<std::optional<std::string>(const Descriptor&)> manifest;
    std::function<bool(const Digest&)> has_blob;
  };

  std::vector<Descriptor> blobs;
  std::vector<StoredManifest> manifests;  ///< Each after those that it names, so the root is last.
  Transfer summary;

  /// Foreign layers may be absent, and so may some of an index's manifests, as after a pull of one platform. For
  /// anything else that is, throws an error that names `place`.
  static ImageParts gather(const Descriptor& root, const Supply& supply, const std::string& place);
};

}  // namespace headroom
