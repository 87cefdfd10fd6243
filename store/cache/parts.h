#pragma once

#include "store/cache/blobs.h"
#include "store/cache/cache.h"
#include "store/cache/root.h"
#include "store/cache/uploads.h"

namespace headroom {

struct Cache::Parts {
  Parts(Path folder, Graces given) : root{std::move(folder)}, graces{given} {}

  cache::Root root;
  Graces graces;
  cache::Blobs blobs{root};
  cache::Uploads uploads{root, blobs};
};

}  // namespace headroom
