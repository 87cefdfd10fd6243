#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "store/cache/codec/tokens.h"
#include "store/disk.h"

namespace headroom::cache {

/// The first half of the SHA-256 of a piece's streams.
struct PieceId {
  std::array<char, 16> bytes{};

  static PieceId of(const StreamViews& streams);
  static PieceId read(Fields& fields);
  std::string_view text() const { return {bytes.data(), bytes.size()}; }
  /// What the index knows it by. Should two pieces ever share it, the second one's blob fails its read-back.
  std::int64_t key() const;

  bool operator==(const PieceId&) const = default;
};

/// Finds other spellings of the same content. It is only a hint, and never zero.
std::int64_t content_key(std::string_view content);

/// The tokens of a file, or of a part of one.
struct Piece {
  PieceId id;
  std::int64_t content = 0;  ///< Its content's key, or zero for a piece of a plain tar.
  std::uint32_t lead = 0;    ///< As in `Spelling`.
  StreamViews streams;
};

/// A frame is closed before it grows past this, unless it would stay empty.
constexpr std::size_t kFrameSize = 1 << 20;
/// Small, as compaction needs room for one more.
constexpr std::size_t kPackSize = 2 << 20;
constexpr std::size_t kMostFrames = 1024;

/// A frame as a pack holds it.
struct EncodedFrame {
  std::string bytes;
  std::uint64_t piece_bytes = 0;  ///< The size of its streams before compression.
};

/// Gathers pieces to compress them together.
class FrameBuilder {
 public:
  bool empty() const { return count_ == 0; }
  bool has_room_for(const Piece& piece) const;
  void add(const Piece& piece);
  /// Also starts over.
  EncodedFrame encode();

 private:
  std::string table_;
  std::size_t count_ = 0;
  Streams streams_;
};

/// A frame, decompressed. Its pieces point into it.
class Frame {
 public:
  explicit Frame(std::string_view encoded);

  const std::vector<Piece>& pieces() const { return pieces_; }
  std::size_t memory() const { return total_size(streams_.views()) + pieces_.size() * sizeof(Piece); }

 private:
  Streams streams_;
  std::vector<Piece> pieces_;
};

std::string encode_pack(const std::vector<EncodedFrame>& frames);

/// An open pack. Compaction replaces the file with one whose frames have the same numbers and fewer pieces.
class Pack {
 public:
  /// Nothing if it is absent. This and the calls below throw a `corrupt` error that names the file.
  static std::optional<Pack> open(const Path& path);
  explicit Pack(File file);

  std::size_t frames() const { return entries_.size(); }
  std::uint64_t piece_bytes() const;
  EncodedFrame read_encoded(std::size_t number) const;
  Frame read(std::size_t number) const;

 private:
  struct Entry {
    std::uint64_t offset;
    std::uint64_t size;
    std::uint64_t piece_bytes;
    std::uint64_t checksum;
  };

  File file_;
  std::vector<Entry> entries_;
};

/// Runs a codec, and names `file` in the error that it throws for malformed data.
template <typename Decode>
auto decoding(const Path& file, Decode decode) {
  try {
    return decode();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt || !error.hint().empty()) throw;
    throw damaged(file, error.what());
  }
}

}  // namespace headroom::cache
