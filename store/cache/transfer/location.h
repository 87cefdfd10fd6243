#pragma once

#include <string>
#include <string_view>

#include "base/files.h"

namespace headroom {

/// An image in the cache: "REPOSITORY[:TAG]" or "REPOSITORY@DIGEST".
struct CacheName {
  std::string repository;
  std::string version;  ///< A tag, "latest" where none was written, or a digest.

  /// Throws a usage error.
  static CacheName parse(std::string_view text);
  std::string string() const;
};

/// An image outside the cache, spelled as skopeo does: "oci:DIR[:TAG]", "oci-archive:FILE[:TAG]" or
/// "docker-archive:FILE[:NAME:TAG]".
struct Location {
  enum class Kind { layout, oci_archive, docker_archive };

  Kind kind = Kind::layout;
  Path path;
  std::string image;  ///< Empty where none was written.

  /// The path ends at its first colon, unless a longer one exists. Throws a usage error.
  static Location parse(std::string_view text);
};

/// The annotation in which Docker and containerd keep an image's whole name.
constexpr std::string_view kImageNameAnnotation = "io.containerd.image.name";

}  // namespace headroom
