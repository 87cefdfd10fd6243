#pragma once

#include <cstdint>
#include <span>

#include "oci/deflate_sample.h"

namespace headroom {

/// The entries whose headers lie in a piece of a tar stream.
struct TarSample {
  double entries = 0;
  /// What they take on a filesystem with 4 KiB blocks, less what they take in the tar. It can be negative.
  double rounding = 0;
};

/// Finds the headers also where their bytes were copied from an unknown window, as they are in the middle of a gzip
/// stream.
TarSample sample_tar(std::span<const Symbol> symbols);

}  // namespace headroom
