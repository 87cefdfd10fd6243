#pragma once

#include <functional>
#include <memory>
#include <string_view>

#include "oci/manifest.h"
#include "store/cache/transfer/location.h"

namespace headroom {

/// A layout or an archive that an image is being written to. Nothing names the image before `finish`.
class ImageSink {
 public:
  using Write = std::function<void(std::string_view)>;

  static std::unique_ptr<ImageSink> open(const Location& location);
  virtual ~ImageSink() = default;

  /// `produce` writes the blob, part by part. It is not called if the blob is there already.
  virtual void add_blob(const Digest& digest, Bytes size, const std::function<void(const Write&)>& produce) = 0;
  /// `entry` is the image's entry in index.json, with its tag. `docker_list` is a manifest.json, or empty.
  virtual void finish(const Descriptor& entry, const std::string& docker_list) = 0;
};

}  // namespace headroom
