#pragma once

#include <memory>
#include <vector>

#include "store/cache/codec/cutter.h"
#include "store/cache/codec/inflater.h"

namespace headroom::cache {

/// How much content makes a segment.
constexpr std::size_t kSegmentContent = 4 << 20;
constexpr std::size_t kMostStretches = 4096;

/// What one segment of a recipe is made from. Of a plain tar, it has neither stretches nor tokens.
struct Batch : Inflated {
  Extent in_blob;
  std::uint64_t content_at = 0;  ///< Where in the layer's content `content` begins,
  std::uint64_t tokens_at = 0;   ///< and where the first token does.
  std::vector<Extent> pieces;    ///< Each lies within this batch.

  std::string_view content_of(Extent extent) const {
    return view(content).substr(extent.begin - content_at, extent.end - extent.begin);
  }
};

/// Cuts a blob into batches, between its pieces.
class Splitter {
 public:
  /// Null unless the file starts like gzip or like a tar.
  static std::unique_ptr<Splitter> of(const File& file);
  virtual ~Splitter() = default;

  /// Fills `batch`, and reuses its memory. False at the end. Throws a `corrupt` error for a blob that has to stay
  /// whole.
  virtual bool next(Batch& batch) = 0;
};

}  // namespace headroom::cache
