#pragma once

#include "store/cache/parts.h"

namespace headroom::cache {

/// Who stores a manifest.
enum class Origin {
  push,
  mirror,
  /// Holds the packs' lock until the tag is in place, so nothing needs a grace.
  import,
};

/// As `Cache::put_manifest`. Only a push must be complete.
std::optional<Digest> put_manifest(Cache::Parts& parts, const Repository& repository, const StoredManifest& manifest,
                                   std::string_view tag, Origin origin);

/// Starts no grace.
std::optional<StoredManifest> find_manifest(Cache::Parts& parts, const Repository& repository, const Digest& digest);

/// Removes a manifest's links and the tags that point at it. Needs the names' lock, exclusively.
bool remove_manifest(const Repository& repository, const Digest& digest);

std::vector<Descriptor> find_referrers(Cache::Parts& parts, const Repository& repository, const Digest& subject);

}  // namespace headroom::cache
