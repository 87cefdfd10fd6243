#include "store/cache/recipe_reader.h"

#include <atomic>
#include <deque>
#include <thread>

#include "store/cache/codec/deflate_writer.h"

namespace headroom::cache {
namespace {

/// Takes `count` values off the front.
template <typename Value>
std::span<const Value> take(std::span<const Value>& values, std::size_t count) {
  if (count > values.size()) throw malformed("a segment uses more tokens than there are");
  return std::exchange(values, values.subspan(count)).first(count);
}

/// Calls `visit(use, piece)` for each use in turn.
template <typename Visit>
void for_each_piece(const Segment& segment, Pieces& pieces, Visit visit) {
  std::vector<std::int64_t> keys;
  keys.reserve(segment.uses.size());
  for (const PieceUse& use : segment.uses) keys.push_back(use.id.key());
  const std::vector<std::optional<FrameAddress>> places = pieces.index().find(keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    const std::shared_ptr<const Piece> piece = places[i] ? pieces.read(keys[i], *places[i]) : nullptr;
    if (!piece || piece->id != segment.uses[i].id) throw malformed("a piece that it needs is missing");
    visit(segment.uses[i], *piece);
  }
}

void make_plain(const Segment& segment, Pieces& pieces, Buffer<char>& out) {
  std::span<const char> loose = segment.loose.buffers[kLiterals].span();
  for_each_piece(segment, pieces, [&](const PieceUse& use, const Piece& piece) {
    out.append(take(loose, use.loose_before));
    out.append(piece.streams[kLiterals]);
    if (out.size() > segment.size) throw malformed("a segment is longer than it says");
  });
  out.append(loose);
}

void make_gzip(const Segment& segment, Pieces& pieces, Buffer<char>& out) {
  Buffer<Token> loose_tokens;
  Buffer<Token> piece_tokens;
  to_tokens(segment.loose.views(), loose_tokens);
  Tokens loose = loose_tokens.span();
  DeflateWriter writer{segment.stretches, out, segment.size};
  for_each_piece(segment, pieces, [&](const PieceUse& use, const Piece& piece) {
    writer.write(take(loose, use.loose_before));
    to_tokens(piece.streams, piece_tokens);
    Tokens tokens = piece_tokens.span();
    for (const Edit& edit : use.edits) {
      writer.write(take(tokens, edit.keep));
      take(tokens, edit.drop);
      writer.write(take(loose, edit.insert));
    }
    writer.write(tokens);
  });
  writer.write(loose);
  writer.finish();
}

/// One of the few threads that all the readers of a process may have at work ahead, which bounds their memory.
class Turn {
 public:
  static std::unique_ptr<Turn> take() {
    static const unsigned most = std::clamp(2 * std::thread::hardware_concurrency(), 2U, 16U);
    auto turn = std::make_unique<Turn>();
    return turn->number_ <= most ? std::move(turn) : nullptr;
  }

  Turn() = default;
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { --taken_; }

 private:
  static inline std::atomic<unsigned> taken_ = 0;
  unsigned number_ = ++taken_;
};

class RecipeReader : public BlobReader {
 public:
  RecipeReader(Recipe recipe, Pieces& pieces, std::size_t ahead)
      : recipe_{std::move(recipe)}, pieces_{pieces}, most_ahead_{ahead} {}

  Bytes size() const override { return recipe_.blob_size(); }

  std::size_t read(std::uint64_t offset, std::span<char> buffer) override {
    std::size_t filled = 0;
    while (filled < buffer.size() && offset + filled < size().count) {
      const std::size_t number = recipe_.segment_at(offset + filled);
      if (number != current_) move_to(number);
      filled += view(bytes_).copy(&buffer[filled], buffer.size() - filled, offset + filled - recipe_.start_of(number));
    }
    return filled;
  }

 private:
  struct Ahead {
    std::size_t number;
    std::unique_ptr<Turn> turn;
    std::future<Buffer<char>> bytes;
  };

  /// Reuses the memory of `out`.
  Buffer<char> make(std::size_t number, Buffer<char> out) const {
    constexpr std::size_t kWritersSlack = 128 << 10;
    const Segment segment = recipe_.segment(number);
    out.clear();
    out.room(segment.size + kWritersSlack);
    decoding(recipe_.path(), [&] { (segment.stretches.empty() ? make_plain : make_gzip)(segment, pieces_, out); });
    if (out.size() != segment.size || checksum(view(out)) != segment.checksum) {
      throw damaged(recipe_.path(), "a segment does not make the bytes that it should");
    }
    return out;
  }

  void move_to(std::size_t number) {
    const bool in_order = std::exchange(current_, std::nullopt) == number - 1;
    Buffer<char> spare = std::move(bytes_);
    std::optional<Ahead> begun;
    if (!ahead_.empty() && ahead_.front().number == number) {
      begun = std::move(ahead_.front());
      ahead_.pop_front();
    } else {
      ahead_.clear();
    }
    for (std::size_t next = number + 1 + ahead_.size();
         in_order && ahead_.size() < most_ahead_ && next < recipe_.segments(); ++next) {
      std::unique_ptr<Turn> turn = Turn::take();
      if (!turn) break;
      ahead_.push_back({next, std::move(turn),
                        std::async(std::launch::async, &RecipeReader::make, this, next, std::exchange(spare, {}))});
    }
    bytes_ = begun ? begun->bytes.get() : make(number, std::move(spare));
    current_ = number;
  }

  Recipe recipe_;
  Pieces& pieces_;
  std::size_t most_ahead_;
  std::optional<std::size_t> current_;
  Buffer<char> bytes_;
  std::deque<Ahead> ahead_;  ///< Last, so that its threads have ended before what they use goes.
};

}  // namespace

std::unique_ptr<BlobReader> read_recipe(Recipe recipe, Pieces& pieces, std::size_t ahead) {
  return std::make_unique<RecipeReader>(std::move(recipe), pieces, ahead);
}

}  // namespace headroom::cache
