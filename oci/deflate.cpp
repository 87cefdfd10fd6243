#include "oci/deflate.h"

#include <algorithm>
#include <utility>

namespace headroom {
namespace {

using Accept = BlockHeader::Accept;

constexpr unsigned kLongestLengthCode = 7;
constexpr std::array<std::uint8_t, 19> kLengthCodeOrder{16, 17, 18, 0, 8,  7, 9,  6, 10, 5,
                                                        11, 4,  12, 3, 13, 2, 14, 1, 15};

std::uint16_t reversed(std::uint32_t code, unsigned length) {
  code = (code & 0x5555) << 1 | (code >> 1 & 0x5555);
  code = (code & 0x3333) << 2 | (code >> 2 & 0x3333);
  code = (code & 0x0f0f) << 4 | (code >> 4 & 0x0f0f);
  code = (code & 0x00ff) << 8 | (code >> 8 & 0x00ff);
  return static_cast<std::uint16_t>(code >> (16 - length));
}

bool is_code(std::span<const std::uint8_t> lengths, Accept accept) {
  constexpr unsigned kAll = 1U << kLongestCode;
  unsigned used = 0;
  for (const std::uint8_t length : lengths) used += length == 0 ? 0 : kAll >> length;
  return used == kAll || (used < kAll && (accept == Accept::decodable || std::ranges::max(lengths) <= 1));
}

bool read_dynamic_lengths(BitReader& bits, Accept accept, BlockHeader& header) {
  const std::size_t literals = bits.take(5) + 257;
  const std::size_t distances = bits.take(5) + 1;
  if (accept == Accept::usual && (literals > 257 + kLengthRanges || distances > kDistanceRanges)) return false;

  // The lengths of the two codes are themselves given in a code.
  constexpr std::uint8_t kNone = kLengthCodeOrder.size();
  std::array<std::uint8_t, kNone> widths{};
  for (std::size_t i = 0, given = bits.take(4) + 4; i < given; ++i) {
    widths[kLengthCodeOrder[i]] = static_cast<std::uint8_t>(bits.take(3));
  }
  if (!is_code(widths, accept)) return false;
  const auto codes = codes_of(widths);
  std::array<std::uint8_t, 1U << kLongestLengthCode> symbols;
  symbols.fill(kNone);
  for (std::uint8_t symbol = 0; symbol < kNone; ++symbol) {
    if (widths[symbol] == 0) continue;
    for (std::size_t i = codes[symbol]; i < symbols.size(); i += 1U << widths[symbol]) symbols[i] = symbol;
  }

  std::array<std::uint8_t, kLiteralSymbols + kDistanceSymbols> lengths{};
  for (std::size_t filled = 0; filled < literals + distances;) {
    const std::uint8_t symbol = symbols[bits.peek(kLongestLengthCode)];
    if (symbol == kNone) return false;
    bits.position += widths[symbol];
    if (symbol <= kLongestCode) {
      lengths[filled++] = symbol;
      continue;
    }
    const std::size_t count = symbol == 16 ? 3 + bits.take(2) : symbol == 17 ? 3 + bits.take(3) : 11 + bits.take(7);
    if ((symbol == 16 && filled == 0) || filled + count > literals + distances) return false;
    if (symbol == 16) std::fill_n(&lengths[filled], count, lengths[filled - 1]);
    filled += count;
  }
  std::copy_n(lengths.begin(), literals, header.literal_lengths.begin());
  std::copy_n(lengths.begin() + literals, distances, header.distance_lengths.begin());
  return (accept == Accept::decodable || lengths[kEndOfBlock] > 0) && is_code(header.literal_lengths, accept) &&
         is_code(header.distance_lengths, accept);
}

}  // namespace

std::optional<std::size_t> gzip_header_size(std::string_view data) {
  enum Flag { checked = 2, extra = 4, name = 8, comment = 16 };
  if (data.size() < 12 || !is_gzip(data)) return std::nullopt;
  const char flags = data[3];
  std::size_t size = 10;
  if ((flags & extra) != 0) size += 2 + BitReader{data, size * 8}.peek(16);
  for (const Flag text : {name, comment}) {
    if ((flags & text) != 0) size = std::min(data.find('\0', size), data.size()) + 1;
  }
  if ((flags & checked) != 0) size += 2;
  return size <= data.size() ? std::optional{size} : std::nullopt;
}

std::optional<BlockHeader> BlockHeader::read(BitReader& bits, Accept accept) {
  enum Type { plain, fixed, dynamic, reserved };
  BlockHeader header{.last = bits.take(1) == 1};
  const std::uint32_t type = bits.take(2);
  header.stored = type == plain;
  if (type == fixed) {
    for (std::size_t i = 0; i < kLiteralSymbols; ++i) {
      header.literal_lengths[i] = i < 144 || i >= 280 ? 8 : i < kEndOfBlock ? 9 : 7;
    }
    header.distance_lengths.fill(5);
  }
  if (type == reserved || (type == dynamic && !read_dynamic_lengths(bits, accept, header))) return std::nullopt;
  return bits.overrun() ? std::nullopt : std::optional{header};
}

std::array<std::uint16_t, kLiteralSymbols> codes_of(std::span<const std::uint8_t> lengths) {
  std::array<std::uint32_t, kLongestCode + 1> next{};
  for (const std::uint8_t length : lengths) ++next[length];
  std::uint32_t first = 0;
  for (unsigned length = 1; length <= kLongestCode; ++length) {
    const std::uint32_t count = std::exchange(next[length], first);
    first = (first + count) * 2;
  }
  std::array<std::uint16_t, kLiteralSymbols> codes{};
  for (std::size_t symbol = 0; symbol < lengths.size(); ++symbol) {
    if (lengths[symbol] > 0) codes[symbol] = reversed(next[lengths[symbol]]++, lengths[symbol]);
  }
  return codes;
}

}  // namespace headroom
