#pragma once

#include <atomic>
#include <optional>
#include <stop_token>

#include "store/disk.h"

namespace headroom::cache {

/// The cache's folder: where things are in it, the version of its format, and its locks.
class CacheFolder {
 public:
  explicit CacheFolder(Path path) : path_{std::move(path)} {}

  /// Whether the cache has been made. Throws a usage error for a newer format.
  bool exists() const;
  void make() const;
  /// Makes those of its folders that are missing.
  void mend() const;

  const Path& path() const { return path_; }
  Path repositories() const { return path_ / "repositories"; }
  Path pending() const { return path_ / "pending"; }
  Path whole() const { return path_ / "whole"; }
  Path recipes() const { return path_ / "recipes"; }
  Path packs() const { return path_ / "packs"; }
  Path uploads() const { return path_ / "uploads"; }
  /// Only a holder of one of the locks may stage files, so whoever has both can clear the folder.
  Path staging() const { return path_ / "staging"; }
  Path index() const { return path_ / "index.db"; }
  Path reserve() const { return path_ / "reserve"; }
  Path hits() const { return path_ / "hits"; }

  /// Writes a small file whole and durably.
  void write(const Path& place, std::string_view content) const;

  /// Shared for adding names and starting graces, exclusive for removing names and blobs. Held only briefly.
  File lock_names(LockMode sharing) const;

  /// The right to change recipes, packs and the index, taken before the names' lock. Background work gives way to this
  /// call. Throws if the lock is not free within `patience`, or on a stop.
  File lock_packs(Duration patience = std::chrono::hours{1}, const std::stop_token& stop = {}) const;
  /// The same for background work: nothing if another has the lock or waits for it.
  std::optional<File> try_lock_packs() const;
  bool packs_are_awaited() const;

  /// For opening the index, which may mean rebuilding it.
  File lock_index() const;

 private:
  File lock_file(std::string_view name) const;

  Path path_;
  mutable std::atomic<bool> exists_ = false;
};

}  // namespace headroom::cache
