#include "store/cache/codec/deflate.h"

#include <algorithm>
#include <utility>

#include "base/fields.h"

namespace headroom::cache {
namespace {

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

/// The code in which a dynamic block's header gives the lengths of the other two.
class LengthCode {
 public:
  LengthCode(BitReader& bits, std::size_t given) {
    for (std::size_t i = 0; i < given; ++i) lengths_[kLengthCodeOrder[i]] = static_cast<std::uint8_t>(bits.take(3));
    const auto codes = codes_of(lengths_);
    symbols_.fill(kNone);
    for (std::uint8_t symbol = 0; symbol < kNone; ++symbol) {
      if (lengths_[symbol] == 0) continue;
      for (std::size_t i = codes[symbol]; i < symbols_.size(); i += 1U << lengths_[symbol]) symbols_[i] = symbol;
    }
  }

  std::uint8_t take(BitReader& bits) const {
    const std::uint8_t symbol = symbols_[bits.peek(kLongestLengthCode)];
    if (symbol == kNone) throw malformed("a deflate header has an unknown code");
    bits.take(lengths_[symbol]);
    return symbol;
  }

 private:
  static constexpr std::uint8_t kNone = kLengthCodeOrder.size();
  std::array<std::uint8_t, kNone> lengths_{};
  std::array<std::uint8_t, 1U << kLongestLengthCode> symbols_{};
};

void read_dynamic_lengths(BitReader& bits, BlockHeader& header) {
  const std::size_t literals = bits.take(5) + 257;
  const std::size_t distances = bits.take(5) + 1;
  const LengthCode code{bits, bits.take(4) + 4};
  std::array<std::uint8_t, kLiteralSymbols + kDistanceSymbols> lengths{};
  for (std::size_t filled = 0; filled < literals + distances;) {
    const std::uint8_t symbol = code.take(bits);
    if (symbol <= kLongestCode) {
      lengths[filled++] = symbol;
      continue;
    }
    const std::size_t count = symbol == 16 ? 3 + bits.take(2) : symbol == 17 ? 3 + bits.take(3) : 11 + bits.take(7);
    if ((symbol == 16 && filled == 0) || filled + count > literals + distances) {
      throw malformed("a deflate header repeats a length out of place");
    }
    if (symbol == 16) std::fill_n(&lengths[filled], count, lengths[filled - 1]);
    filled += count;
  }
  std::copy_n(lengths.begin(), literals, header.literal_lengths.begin());
  std::copy_n(lengths.begin() + literals, distances, header.distance_lengths.begin());
}

}  // namespace

std::uint32_t BitReader::peek(unsigned count) const {
  std::uint32_t window = 0;
  const std::size_t first = position_ / 8;
  for (std::size_t i = 0; i < 3 && first + i < data_.size(); ++i) {
    window |= std::uint32_t{static_cast<unsigned char>(data_[first + i])} << 8 * i;
  }
  return window >> position_ % 8 & ((1U << count) - 1);
}

std::uint32_t BitReader::take(unsigned count) {
  if (position_ + count > data_.size() * 8) throw malformed("the deflate stream is cut short");
  const std::uint32_t value = peek(count);
  position_ += count;
  return value;
}

BitString BitReader::take_string(std::uint32_t count) {
  BitString string{.count = count};
  for (std::uint32_t taken = 0; taken < count; taken += 8) {
    string.bytes += static_cast<char>(take(std::min(8U, count - taken)));
  }
  return string;
}

BlockHeader BlockHeader::read(BitReader& bits) {
  BlockHeader header{.last = bits.take(1) == 1};
  switch (bits.take(2)) {
    case 0:
      header.stored = true;
      break;
    case 1:
      for (std::size_t i = 0; i < kLiteralSymbols; ++i) {
        header.literal_lengths[i] = i < 144 || i >= 280 ? 8 : i < kEndOfBlock ? 9 : 7;
      }
      header.distance_lengths.fill(5);
      break;
    case 2:
      read_dynamic_lengths(bits, header);
      break;
    default:
      throw malformed("a deflate block is of the reserved type");
  }
  return header;
}

std::array<std::uint16_t, kLiteralSymbols> codes_of(std::span<const std::uint8_t> lengths) {
  std::array<std::uint32_t, kLongestCode + 1> next{};
  for (const std::uint8_t length : lengths) ++next[length];
  std::uint32_t first = 0;
  for (unsigned length = 1; length <= kLongestCode; ++length) {
    const std::uint32_t end = first + std::exchange(next[length], first);
    if (end > 1U << length) throw malformed("a deflate header has too many codes");
    first = end * 2;
  }
  std::array<std::uint16_t, kLiteralSymbols> codes{};
  for (std::size_t symbol = 0; symbol < lengths.size(); ++symbol) {
    if (lengths[symbol] > 0) codes[symbol] = reversed(next[lengths[symbol]]++, lengths[symbol]);
  }
  return codes;
}

}  // namespace headroom::cache
