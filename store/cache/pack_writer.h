#pragma once

#include <memory>
#include <mutex>
#include <unordered_set>
#include <vector>

#include "store/cache/pack.h"
#include "store/cache/piece_index.h"

namespace headroom::cache {

/// Puts the frames of several threads into new packs, and those into the index once they are durable. Needs the packs'
/// lock. What it has written stays if the work is given up, for the next try to use or for collection to remove.
class PackWriter {
 public:
  PackWriter(const CacheFolder& root, PieceIndex& index);

  /// Whether the piece is in the index, or some thread has claimed it.
  bool has(std::int64_t key);
  /// True if nobody has done so before. The caller then has to add the piece.
  bool claim(std::int64_t key);
  /// `pieces` are those of the frame, without their place.
  void add(EncodedFrame frame, const std::vector<IndexedPiece>& pieces);
  /// Writes the last pack, and returns the size of all.
  Bytes finish();

 private:
  struct Draft {
    PackId id = 0;
    std::vector<EncodedFrame> frames;
    std::vector<IndexedPiece> pieces;
    std::size_t size = 0;
  };

  /// A pack that is written, and not yet synced.
  struct Staged {
    PackId id;
    std::unique_ptr<StagedFile> file;
    std::vector<IndexedPiece> pieces;
  };

  void write(Draft draft);
  void commit(const std::vector<Staged>& packs);

  const CacheFolder& root_;
  PieceIndex& index_;
  std::mutex mutex_;
  std::unordered_set<std::int64_t> claimed_;  ///< Only until they are in the index.
  Draft draft_;
  std::vector<Staged> staged_;
  Bytes written_;
};

/// Keeps a file of spare room, by giving up which compaction can work on a full disk.
void keep_reserve(const CacheFolder& root);

}  // namespace headroom::cache
