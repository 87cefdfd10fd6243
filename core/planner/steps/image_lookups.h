#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/once.h"
#include "oci/layer_size.h"
#include "oci/registry.h"
#include "store/state/plan_store.h"

namespace headroom {

/// An image in a registry, or in a layout.
struct ImageName {
  Reference reference;  ///< For a layout, only its tag and digest count.
  Path layout;

  /// Reads what follows `oci-layout://`: `FOLDER[:TAG][@DIGEST]`.
  static ImageName in_layout(std::string_view text);
  std::string string() const;
};

struct ImageLayer {
  ImageName image;
  Descriptor blob;
  std::string chain;  ///< Its chain ID.
};

/// The answer to "what does a pull of this image for this platform get?".
struct Lookup {
  enum class Status { found, lacks_platform, unavailable };

  Status status = Status::unavailable;
  std::string problem;            ///< Why it is unavailable, with the remedy.
  std::vector<Platform> offered;  ///< All that the image has.
  ImageConfig config;
  std::vector<ImageLayer> layers;
};

/// A layer of a BuildKit cache manifest.
struct CachedLayer {
  ImageLayer layer;
  std::optional<std::size_t> parent;
};

/// Images and the sizes of their layers. Each question goes to its registry once, and whatever has a digest is kept in
/// the store for later runs. Safe from any thread.
class ImageLookups {
 public:
  /// Without a client, only the store and layouts are asked.
  ImageLookups(RegistryClient* client, PlanStore& store) : client_{client}, store_{store} {}

  /// Throws for a broken manifest or layout. A registry that does not answer, or lacks the image, is no error.
  const Lookup& lookup(const ImageName& image, const Platform& platform);
  /// Those that a repository has, or had at the last plan that used the network. Empty if they cannot be had.
  const std::vector<std::string>& tags(const Reference& repository);
  /// Empty if there is none to be had.
  const std::vector<CachedLayer>& cache_layers(const ImageName& cache);
  /// Assumed where the blob cannot be read.
  const LayerSize& size(const ImageLayer& layer);
  /// Bytes per second from the layer's registry, measured now.
  std::optional<double> measure_rate(const ImageLayer& layer);

 private:
  const Manifest& top(const ImageName& image);
  Digest resolve(const ImageName& image);
  const std::string& document(const ImageName& image, const Descriptor& descriptor);
  Lookup select(const ImageName& image, const Platform& platform);
  std::optional<LayerSize> probe(const ImageLayer& layer);

  RegistryClient* client_;
  PlanStore& store_;
  Once<Manifest> tops_;
  Once<std::string> documents_;
  Once<Lookup> lookups_;
  Once<std::vector<CachedLayer>> caches_;
  Once<LayerSize> sizes_;
  Once<std::vector<std::string>> tags_;
};

/// Sizes a tar, gzip or zstd file.
LayerSize probe_file(const Fd& file, const std::string& name, Bytes size);

}  // namespace headroom
