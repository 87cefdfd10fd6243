#pragma once

#include "store/cache/blobs.h"
#include "store/cache/cache.h"
#include "store/cache/cache_folder.h"
#include "store/cache/contents.h"
#include "store/cache/uploads.h"

namespace headroom {

struct Cache::Parts {
  Parts(Path folder, Graces given) : root{std::move(folder)}, graces{given} {}

  cache::CacheFolder root;
  Graces graces;
  cache::Pieces pieces{root};
  cache::Blobs blobs{root, pieces};
  cache::Uploads uploads{root, blobs};
  cache::ContentsReader contents{blobs};
  /// What the recipes and packs were after the last compaction. Guarded by the packs' lock.
  std::optional<Digest> compacted;
  /// Folders from which a collection removed links, and which it then failed to sync. Guarded likewise.
  std::set<Path> unsynced;
};

}  // namespace headroom
