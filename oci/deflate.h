#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

/// The headers and codes of gzip (RFC 1952) and deflate (RFC 1951).
namespace headroom {

constexpr std::size_t kLiteralSymbols = 288;
constexpr std::size_t kDistanceSymbols = 32;
constexpr std::size_t kEndOfBlock = 256;
constexpr unsigned kLongestCode = 15;
constexpr std::size_t kLongestMatch = 258;
/// How far back a match can reach.
constexpr std::size_t kDeflateWindow = 32768;

/// The lengths or distances of one symbol: `base`, plus a number of `extra` bits.
struct SymbolRange {
  std::uint32_t base = 0;
  std::uint32_t extra = 0;
};

constexpr std::size_t kLengthRanges = 29;
constexpr std::size_t kDistanceRanges = 30;

/// `index` counts from the symbol after the end of block.
constexpr SymbolRange length_range(std::uint32_t index) {
  if (index < 8) return {index + 3, 0};
  if (index == kLengthRanges - 1) return {kLongestMatch, 0};
  const std::uint32_t extra = index / 4 - 1;
  return {((4 + index % 4) << extra) + 3, extra};
}

constexpr SymbolRange distance_range(std::uint32_t index) {
  if (index < 4) return {index + 1, 0};
  const std::uint32_t extra = index / 2 - 1;
  return {((2 + index % 2) << extra) + 1, extra};
}

inline bool is_gzip(std::string_view start) { return start.starts_with("\x1f\x8b\x08"); }

/// Nothing unless `data` starts with the whole header of a gzip member.
std::optional<std::size_t> gzip_header_size(std::string_view data);

/// Reads a few bits at a time, for headers. Past the end it reads zeros, so ask `overrun` before trusting a value.
struct BitReader {
  std::string_view data;
  std::uint64_t position = 0;

  /// Up to 16 bits.
  std::uint32_t peek(unsigned count) const {
    std::uint32_t window = 0;
    for (std::size_t i = 0; i < 3 && position / 8 + i < data.size(); ++i) {
      window |= std::uint32_t{static_cast<unsigned char>(data[position / 8 + i])} << 8 * i;
    }
    return window >> position % 8 & ((1U << count) - 1);
  }
  std::uint32_t take(unsigned count) {
    const std::uint32_t value = peek(count);
    position += count;
    return value;
  }
  bool overrun() const { return position > data.size() * 8; }
};

/// The start of a block: three bits and, for a dynamic block, the lengths of its codes.
struct BlockHeader {
  bool last = false;
  bool stored = false;
  std::array<std::uint8_t, kLiteralSymbols> literal_lengths{};
  std::array<std::uint8_t, kDistanceSymbols> distance_lengths{};

  /// Encoders use up the code space, unless a code has a single symbol. Random bits rarely do.
  enum class Accept { decodable, usual };

  /// Nothing if the bits are no such header, or end early.
  static std::optional<BlockHeader> read(BitReader& bits, Accept accept = Accept::decodable);
};

/// The canonical code of each symbol, with its bits in the order of the stream. The lengths are a header's.
std::array<std::uint16_t, kLiteralSymbols> codes_of(std::span<const std::uint8_t> lengths);

}  // namespace headroom
