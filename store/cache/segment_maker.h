#pragma once

#include "store/cache/codec/splitter.h"
#include "store/cache/pack_writer.h"
#include "store/cache/pieces.h"
#include "store/cache/recipe.h"

namespace headroom::cache {

/// Turns batches into segments, and stores those of their pieces that the cache lacks. Each thread has its own.
class SegmentMaker {
 public:
  SegmentMaker(const File& blob, Pieces& pieces, PackWriter& packs) : blob_{blob}, pieces_{pieces}, packs_{packs} {}

  Segment make(const Batch& batch);

 private:
  Segment make_plain(const Batch& batch);
  Segment make_gzip(const Batch& batch);
  /// Names a piece that has these tokens, or nearly: what differs is then added to the loose tokens.
  PieceUse place(Spelling spelling, std::string_view content);
  std::optional<PieceId> find_similar(Spelling spelling, std::int64_t content);
  void store(const Piece& piece);
  void close_frame();

  const File& blob_;
  Pieces& pieces_;
  PackWriter& packs_;
  FrameBuilder frame_;
  std::vector<IndexedPiece> in_frame_;

  // Kept from piece to piece for their memory.
  Buffer<Token> loose_;
  Buffer<Token> base_;
  Streams streams_;
  Difference difference_;
};

}  // namespace headroom::cache
