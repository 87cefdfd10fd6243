#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "base/bytes.h"

namespace headroom {

/// What a layer unpacks to.
struct LayerSize {
  /// How the tar's length is known. The planner's cache stores these numbers.
  enum class Basis { exact = 0, sampled = 1, assumed = 2 };

  Basis basis = Basis::assumed;
  Bytes tar;
  Bytes tar_low;
  Bytes tar_high;
  /// With 4 KiB blocks. Always an estimate, from the entries that the samples showed.
  Space on_disk;
};

/// Reads part of a blob, from any thread. Nothing if its server cannot start at `offset`; any server can start at 0.
using RangeReader = std::function<std::optional<std::string>(std::uint64_t offset, Bytes length)>;

/// Sizes a tar, gzip or zstd blob from a few pieces of it: under 1% of a blob over 100 MB, and at most 1 MB of a
/// smaller one.
LayerSize probe_layer(Bytes compressed, const RangeReader& read);

/// The range of ratios seen in public images, for a blob that cannot be read.
LayerSize assume_layer(Bytes compressed);

/// About what share of its length is left of `data` in a gzip layer.
double compressed_share(std::string_view data);

}  // namespace headroom
