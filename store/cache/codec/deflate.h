#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

/// What reading and writing deflate (RFC 1951) have in common.
namespace headroom::cache {

constexpr std::size_t kLiteralSymbols = 288;
constexpr std::size_t kDistanceSymbols = 32;
constexpr std::size_t kEndOfBlock = 256;
constexpr unsigned kLongestCode = 15;
constexpr std::size_t kLongestMatch = 258;
constexpr std::size_t kWindow = 32768;

/// The lengths or distances of one symbol: `base`, plus a number of `extra` bits.
struct Range {
  std::uint32_t base = 0;
  std::uint32_t extra = 0;
};

constexpr std::size_t kLengthRanges = 29;
constexpr std::size_t kDistanceRanges = 30;

/// `index` counts from the symbol after the end of block.
constexpr Range length_range(std::uint32_t index) {
  if (index < 8) return {index + 3, 0};
  if (index == kLengthRanges - 1) return {kLongestMatch, 0};
  const std::uint32_t extra = index / 4 - 1;
  return {((4 + index % 4) << extra) + 3, extra};
}

constexpr Range distance_range(std::uint32_t index) {
  if (index < 4) return {index + 1, 0};
  const std::uint32_t extra = index / 2 - 1;
  return {((2 + index % 2) << extra) + 1, extra};
}

/// Bits in deflate's order, from the least significant of the first byte.
struct BitString {
  std::string bytes;
  std::uint32_t count = 0;
};

/// Reads a few bits at a time, for headers. Throws at the end of the data.
class BitReader {
 public:
  explicit BitReader(std::string_view data, std::uint64_t position = 0) : data_{data}, position_{position} {}

  std::uint64_t position() const { return position_; }
  /// Up to 16 bits, with zeros past the end.
  std::uint32_t peek(unsigned count) const;
  std::uint32_t take(unsigned count);
  BitString take_string(std::uint32_t count);

 private:
  std::string_view data_;
  std::uint64_t position_;
};

/// The start of a block: three bits and, for a dynamic block, the lengths of its codes.
struct BlockHeader {
  bool last = false;
  bool stored = false;
  std::array<std::uint8_t, kLiteralSymbols> literal_lengths{};
  std::array<std::uint8_t, kDistanceSymbols> distance_lengths{};

  static BlockHeader read(BitReader& bits);
};

/// The canonical code of each symbol, with its bits in the order of the stream. Throws if the lengths ask for more
/// codes than there are.
std::array<std::uint16_t, kLiteralSymbols> codes_of(std::span<const std::uint8_t> lengths);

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

}  // namespace headroom::cache
