#include "store/cache/segment_maker.h"

namespace headroom::cache {
namespace {

/// Fewer tokens than this take less room in the recipe than a piece's name.
constexpr std::size_t kFewestTokens = 16;
/// A difference is paid for in every recipe, and a piece once.
constexpr std::size_t kLargestDifferenceShare = 4;

/// Walks through tokens by the content that they stand for.
class TokenCursor {
 public:
  TokenCursor(Tokens tokens, std::uint64_t position) : tokens_{tokens}, position_{position} {}

  std::size_t index() const { return index_; }
  std::uint64_t position() const { return position_; }

  /// Moves to the first token that begins at `target` or later.
  void pass(std::uint64_t target) {
    stop_before(target);
    if (position_ < target && index_ < tokens_.size()) position_ += length_of(tokens_[index_++]);
  }

  /// Moves to the first token that ends after `target`.
  void stop_before(std::uint64_t target) {
    constexpr std::size_t kStride = 32;
    for (; index_ + kStride <= tokens_.size(); index_ += kStride) {
      std::uint32_t length = 0;
      for (std::size_t i = 0; i < kStride; ++i) length += length_of(tokens_[index_ + i]);
      if (position_ + length > target) break;
      position_ += length;
    }
    while (index_ < tokens_.size() && position_ + length_of(tokens_[index_]) <= target) {
      position_ += length_of(tokens_[index_++]);
    }
  }

 private:
  Tokens tokens_;
  std::size_t index_ = 0;
  std::uint64_t position_;
};

}  // namespace

Segment SegmentMaker::make(const Batch& batch) {
  Segment segment = batch.stretches.empty() ? make_plain(batch) : make_gzip(batch);
  segment.size = batch.in_blob.end - batch.in_blob.begin;
  close_frame();
  return segment;
}

Segment SegmentMaker::make_plain(const Batch& batch) {
  Segment segment{.checksum = checksum(batch.content_of(batch.in_blob))};
  Buffer<char>& loose = segment.loose.buffers[kLiterals];
  std::uint64_t done = batch.in_blob.begin;
  for (const Extent& extent : batch.pieces) {
    const StreamViews streams{batch.content_of(extent)};
    const Piece piece{.id = PieceId::of(streams), .streams = streams};
    if (!packs_.has(piece.id.key())) store(piece);
    loose.append(batch.content_of({done, extent.begin}));
    segment.uses.push_back({piece.id, static_cast<std::uint32_t>(extent.begin - done)});
    done = extent.end;
  }
  loose.append(batch.content_of({done, batch.in_blob.end}));
  return segment;
}

Segment SegmentMaker::make_gzip(const Batch& batch) {
  Segment segment{.stretches = batch.stretches,
                  .checksum = checksum(blob_.read(batch.in_blob.begin, batch.in_blob.end - batch.in_blob.begin))};
  const Tokens tokens = batch.tokens.span();
  TokenCursor cursor{tokens, batch.tokens_at};
  std::size_t done = 0;
  loose_.clear();
  for (const Extent& extent : batch.pieces) {
    cursor.pass(extent.begin);
    const std::size_t first = cursor.index();
    const auto lead = static_cast<std::uint32_t>(cursor.position() - extent.begin);
    cursor.stop_before(extent.end);
    if (cursor.index() - first < kFewestTokens) continue;
    loose_.append(tokens.subspan(done, first - done));
    segment.uses.push_back(place({tokens.subspan(first, cursor.index() - first), lead}, batch.content_of(extent)));
    segment.uses.back().loose_before = static_cast<std::uint32_t>(first - done);
    done = cursor.index();
  }
  loose_.append(tokens.subspan(done));
  to_streams(loose_.span(), segment.loose);
  return segment;
}

PieceUse SegmentMaker::place(Spelling spelling, std::string_view content) {
  to_streams(spelling.tokens, streams_);
  Piece piece{.id = PieceId::of(streams_.views()), .lead = spelling.lead, .streams = streams_.views()};
  if (packs_.has(piece.id.key())) return {piece.id};
  piece.content = content_key(content);
  if (const std::optional<PieceId> similar = find_similar(spelling, piece.content)) {
    loose_.append(difference_.inserted.span());
    return {.id = *similar, .edits = difference_.edits};
  }
  store(piece);
  return {piece.id};
}

std::optional<PieceId> SegmentMaker::find_similar(Spelling spelling, std::int64_t content) {
  std::optional<PieceId> best;
  std::size_t most = spelling.tokens.size() / kLargestDifferenceShare;
  Difference trial;
  for (const IndexedPiece& candidate : pieces_.index().spellings_of(content)) {
    const auto base = unless_damaged([&] { return pieces_.read(candidate.key, candidate.place); });
    if (!base) continue;
    to_tokens(base->streams, base_);
    if (!find_difference({base_.span(), base->lead}, spelling, most, trial)) continue;
    std::swap(trial, difference_);
    best = base->id;
    most = difference_.cost();
  }
  return best;
}

void SegmentMaker::store(const Piece& piece) {
  if (!packs_.claim(piece.id.key())) return;
  if (!frame_.has_room_for(piece)) close_frame();
  frame_.add(piece);
  in_frame_.push_back({piece.id.key(), piece.content, total_size(piece.streams)});
}

void SegmentMaker::close_frame() {
  if (!frame_.empty()) packs_.add(frame_.encode(), std::exchange(in_frame_, {}));
}

}  // namespace headroom::cache
