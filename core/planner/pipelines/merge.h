#pragma once

#include <string>
#include <vector>

#include "oci/registry.h"

namespace headroom {

struct MergeRequest {
  std::vector<Reference> tags;
  std::vector<Platform> platforms;  ///< Exactly those that the sources must have between them.
  std::vector<Reference> sources;
  bool dry_run = false;
  bool keeps_lone_image = false;  ///< One image with nothing beside it is tagged itself, with no index around it.
};

struct Merged {
  Descriptor index;
  std::vector<Descriptor> manifests;  ///< The images in the order of the platforms, then their attestations.
};

/// Reads a source as people and tools give it: an image name, a digest in `repository`, a metadata file of
/// `buildx build` or `buildx bake`, a file that is named after a digest, or a folder of such files.
std::vector<Reference> read_merge_source(const std::string& text, const Reference& repository);

/// Publishes one index under every tag. No tag moves before all sources are checked and every repository has all
/// that the index refers to. Throws if a platform is missing, doubled or not asked for.
Merged merge(const MergeRequest& request, RegistryClient& client);

}  // namespace headroom
