#pragma once

#include <future>
#include <list>
#include <memory>
#include <mutex>

#include "store/cache/pack.h"
#include "store/cache/piece_index.h"

namespace headroom::cache {

/// Reads pieces from their packs, for any number of threads. It keeps the frames that were used last, as a blob mostly
/// needs its pieces in the order in which they were stored.
class Pieces {
 public:
  explicit Pieces(const CacheFolder& root) : root_{root}, index_{root} {}

  PieceIndex& index() { return index_; }

  /// The pointer keeps the piece's frame. Throws a `corrupt` error if the piece is not there.
  std::shared_ptr<const Piece> read(std::int64_t key, FrameAddress place);
  /// Frees the memory, and makes later reads go to the disk.
  void drop_frames();

 private:
  using SharedFrame = std::shared_ptr<const Frame>;
  struct Kept {
    FrameAddress place;
    std::shared_future<SharedFrame> frame;  ///< Other threads that want it wait for the one that reads it.
    std::size_t memory = 0;
  };

  SharedFrame frame_at(FrameAddress place);

  const CacheFolder& root_;
  PieceIndex index_;
  std::mutex mutex_;
  std::list<Kept> kept_;  ///< The one used last comes first.
};

}  // namespace headroom::cache
