#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/file_group.h"
#include "store/cache/cache.h"

/// The cache as its keeper sees it: tags, and the files that each of them keeps.
namespace headroom {

struct CacheTag {
  std::string repository;
  std::string tag;
  std::string name;                ///< "REPOSITORY:TAG"
  std::optional<Digest> manifest;  ///< Nothing if the tag's file is damaged.
  TimePoint last_used;
  bool in_grace = false;  ///< Its manifest was pushed or read so lately that removing the tag frees nothing yet.
  bool mirrored = false;  ///< Then it has no grace: the mirror fetches again whatever a build asks for late.
  Bytes logical;          ///< The sum of the blobs that it leads to.
  std::vector<std::size_t> files;  ///< Positions in `Holdings::files`.
};

/// A blob as it came, a recipe or a pack.
struct CacheFile {
  std::string path;  ///< From the cache's folder.
  Bytes size;
  TimePoint written;
  bool held = false;               ///< A grace keeps it, whatever tags are removed.
  std::optional<CachedCopy> copy;  ///< If it is a layer that a tag leads to.
};

struct Holdings {
  std::vector<CacheFile> files;
  std::vector<CacheTag> tags;
  std::optional<std::string> problem;  ///< Damage that hides what some tags keep.
};

/// Sorted by name, and without their files.
std::vector<CacheTag> list_tags(Cache& cache);

/// A pack counts in full for each tag that needs a piece of it, so removing tags can free more than their files.
Holdings survey_holdings(Cache& cache, const std::function<bool(const std::string& repository)>& is_mirrored);

/// Removes the tag unless it has been used or moved since it was listed. True if it is gone.
bool evict(Cache& cache, const CacheTag& tag);

}  // namespace headroom
