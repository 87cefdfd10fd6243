#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/fields.h"
#include "oci/deflate.h"

namespace headroom::cache {

/// What deflate codes. A literal is its byte. A match has its length less 3 in the low byte, then the bit `kMatch`, and
/// its distance in the high half.
using Token = std::uint32_t;
using Tokens = std::span<const Token>;

constexpr Token kMatch = 0x100;

constexpr Token match_token(std::uint32_t length, std::uint32_t distance) {
  return distance << 16 | kMatch | (length - 3);
}
/// How many bytes of content it stands for. Written without a branch, which could not be predicted.
constexpr std::uint32_t length_of(Token token) { return 1 + (((token & 0xff) + 2) & -(token >> 8 & 1)); }

/// Bits in deflate's order, from the least significant of the first byte.
struct BitString {
  std::string bytes;
  std::uint32_t count = 0;
};

/// Both throw a `corrupt` error where the bits fail them.
BitString take_bits(BitReader bits, std::uint32_t count);
BlockHeader take_block_header(BitReader& bits);

/// A gzip stream is a list of these: some bits that are no tokens, then a number of tokens in the current block's
/// codes.
struct Stretch {
  /// Recipes store these numbers.
  enum class Kind : std::uint8_t {
    verbatim = 0,  ///< gzip's header or trailer, an end of block, padding, a stored block's length.
    header = 1,    ///< A block's header, which sets the codes.
    recalled = 2,  ///< The header of a block that began in an earlier segment. It sets the codes and is not written.
  };

  Kind kind = Kind::verbatim;
  BitString bits;
  std::uint32_t tokens = 0;
  std::uint64_t tokens_at = 0;  ///< While splitting: the bit of the blob at which the tokens begin.
};

/// Tokens are stored as five streams of bytes, each of which compresses well by itself.
enum Stream : std::size_t {
  kLiterals,
  kRuns,  ///< How many literals come before each match. 255 is that many, with no match after them.
  kLengths,
  kDistancesHigh,  ///< Bits 7 to 14 of the distance less 1.
  kDistancesLow,
  kStreams,
};

using StreamViews = std::array<std::string_view, kStreams>;

struct Streams {
  std::array<Buffer<char>, kStreams> buffers;

  StreamViews views() const;
  void append(const StreamViews& more);
  void clear();

  /// Five compressed fields.
  void write(std::string& out) const;
  /// Throws if together they are larger than `most`.
  static Streams read(Fields& fields, std::size_t most);
};

std::size_t total_size(const StreamViews& streams);

/// Replaces what `streams` held. Literals alone leave the other four streams empty.
void to_streams(Tokens tokens, Streams& streams);
/// Replaces what `tokens` held. Throws if the streams do not fit each other.
void to_tokens(const StreamViews& streams, Buffer<Token>& tokens);

}  // namespace headroom::cache
