#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/cache/cache.h"
#include "tests/support/images.h"

namespace headroom::test {

constexpr Graces kNoGraces{{}, {}, {}};

Digest store_blob(Cache& cache, std::string_view content, const std::string& repository = "app");
/// As a client pushes it: the blobs, then the manifests by digest, the last one by `tag` unless that is empty.
void store_image(Cache& cache, const Image& image, const std::string& tag, const std::string& repository = "app");
/// Nothing if the repository lacks it.
std::optional<std::string> load_blob(Cache& cache, const Digest& digest, const std::string& repository = "app");
/// Whether every part of the image reads back as it was.
bool holds_image(Cache& cache, const Image& image, const std::string& repository = "app");
void deduplicate_all(Cache& cache, std::size_t threads = 2);

/// Files of prose, one for each number from `first` to `last` in steps of `step`. Equal numbers give equal files.
std::vector<File> prose_files(int first, int last, int step = 1, Bytes each = kib(40));
/// An image whose one layer is a gzip of those files.
Image prose_image(int first, int last, int step = 1);

/// Turns over the bits of one byte, in the middle unless `offset` is given.
void damage(const Path& file, std::optional<std::size_t> offset = {});

}  // namespace headroom::test
