#pragma once

#include <memory>

#include "store/cache/blob_reader.h"
#include "store/cache/pieces.h"
#include "store/cache/recipe.h"

namespace headroom::cache {

/// Reads the blob that a recipe makes. Each segment is checked before any of it is given out. While the reads are in
/// order, up to `ahead` further segments are made on other threads.
std::unique_ptr<BlobReader> read_recipe(Recipe recipe, Pieces& pieces, std::size_t ahead);

}  // namespace headroom::cache
