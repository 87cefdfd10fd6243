#pragma once

#include <functional>
#include <string>
#include <vector>

#include "store/cache/cache.h"
#include "store/cache/transfer/location.h"

namespace headroom {

/// Gets what is being done, and the share of it that is.
using Progress = std::function<void(std::string_view activity, double share)>;

/// What an import or an export copied.
struct Transfer {
  std::string digest;  ///< Of the manifest or index.
  std::uint64_t blobs = 0;
  Bytes bytes;
  std::vector<std::string> warnings;
};

/// Returns once the image is deduplicated and has its tag. A failure leaves the tag as it was.
Transfer import_image(Cache& cache, const Location& from, const CacheName& to, const Progress& progress);

/// A layout keeps its other tags. An archive is replaced as a whole, or not at all.
Transfer export_image(Cache& cache, const CacheName& from, const Location& to, const Progress& progress);

}  // namespace headroom
