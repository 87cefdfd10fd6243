#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "oci/digest.h"
#include "oci/platform.h"

namespace headroom {

namespace media_type {
constexpr std::string_view kOciIndex = "application/vnd.oci.image.index.v1+json";
constexpr std::string_view kOciManifest = "application/vnd.oci.image.manifest.v1+json";
constexpr std::string_view kOciConfig = "application/vnd.oci.image.config.v1+json";
constexpr std::string_view kOciTar = "application/vnd.oci.image.layer.v1.tar";
constexpr std::string_view kOciGzip = "application/vnd.oci.image.layer.v1.tar+gzip";
constexpr std::string_view kOciZstd = "application/vnd.oci.image.layer.v1.tar+zstd";
constexpr std::string_view kDockerList = "application/vnd.docker.distribution.manifest.list.v2+json";
constexpr std::string_view kDockerManifest = "application/vnd.docker.distribution.manifest.v2+json";
constexpr std::string_view kCacheConfig = "application/vnd.buildkit.cacheconfig.v0";
}  // namespace media_type

/// The annotation that holds a tag in a layout's index.
constexpr std::string_view kTagAnnotation = "org.opencontainers.image.ref.name";

/// The largest manifest that registries have to accept.
constexpr Bytes kManifestLimit = mib(4);

using Annotations = std::map<std::string, std::string, std::less<>>;

/// A pointer to a blob or a manifest.
struct Descriptor {
  std::string media_type;
  Digest digest;
  Bytes size;
  std::optional<Platform> platform;
  Annotations annotations;
  std::vector<std::string> urls;  ///< Set for a foreign layer, which registries and layouts need not hold.
  Json source;                    ///< As it was read, with the members that are not modelled here.

  /// Throws a `corrupt` error that names the document `name`.
  static Descriptor parse(const Json& json, std::string_view name);
  /// Describes `content`.
  static Descriptor of(std::string_view media_type, std::string_view content);

  /// Whether it points to a manifest or an index, which points on. An index can also list plain blobs.
  bool is_manifest() const;
  bool is_attestation() const;
  /// Whether it is a layer that is fetched from elsewhere, so that no copy of the image has to hold it.
  bool is_foreign() const;
  /// Empty if absent.
  std::string annotation(std::string_view key) const;
  Json to_json() const;
};

/// An image manifest, an artifact, an index or a BuildKit cache manifest, in OCI's or Docker's form.
struct Manifest {
  std::string media_type;  ///< Inferred where the document has none.
  std::string artifact_type;
  std::vector<Descriptor> manifests;  ///< Of an index. In the older form of cache manifest these are blobs.
  std::optional<Descriptor> config;   ///< Present in all but an index.
  std::vector<Descriptor> layers;
  std::optional<Descriptor> subject;
  Annotations annotations;

  /// Throws a `corrupt` error that names `name`, also for a kind of manifest whose references are not understood.
  static Manifest parse(std::string_view text, std::string_view name);

  bool is_index() const { return !config; }
  /// The config of a BuildKit cache manifest of either form; nothing for any other manifest.
  std::optional<Descriptor> cache_config() const;
  /// All that must stay while this does. The subject is not among them: it may be absent, and is not kept by this.
  std::vector<Descriptor> references() const;
};

/// What an image's config says about its layers and how they were made.
struct ImageConfig {
  struct Step {
    std::string created_by;
    bool has_layer = true;
  };

  Platform platform;
  std::vector<Digest> diff_ids;
  std::vector<Step> history;
  std::vector<std::string> environment;  ///< "NAME=value"
  std::vector<std::string> on_build;
  std::string working_folder;
  std::string created;  ///< As RFC 3339 has it.

  static ImageConfig parse(std::string_view text, std::string_view name);
};

}  // namespace headroom
