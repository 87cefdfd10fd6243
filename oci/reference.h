#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "oci/digest.h"

namespace headroom {

/// The name of an image. Its parts are checked, so they are safe in a URL.
struct Reference {
  std::string registry;    ///< "docker.io", "127.0.0.1:5000"
  std::string repository;  ///< "library/debian"
  std::string tag;         ///< Empty where none was written.
  std::optional<Digest> digest;

  /// Reads a name as Docker does, and adds the implied registry. Throws a usage error.
  static Reference parse(std::string_view text);
  static std::optional<Reference> try_parse(std::string_view text);

  /// "docker.io/library/debian"
  std::string name() const;
  /// "docker.io/library/debian:latest": fully qualified, with `latest` where there is neither tag nor digest.
  std::string string() const;
  /// "debian:12": as people write it. No tag is added.
  std::string familiar() const;
  /// What a registry is asked for: the digest, else the tag, else "latest".
  std::string version() const;

  /// The same repository, at only this tag or only this digest.
  Reference at(std::string_view other_tag) const { return {registry, repository, std::string{other_tag}}; }
  Reference at(const Digest& other_digest) const { return {registry, repository, {}, other_digest}; }

  bool operator==(const Reference&) const = default;
};

/// An image's name as `docker images` shows it, with its tag; what is no name stays as it is.
std::string familiar_name(const std::string& name);

/// Lower-case runs joined by `.`, `_`, `__` or dashes, in parts separated by `/`.
bool is_repository_name(std::string_view text);
bool is_tag(std::string_view text);

}  // namespace headroom
