#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/buffer.h"
#include "base/fields.h"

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
