#include "oci/deflate_sample.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <span>

namespace headroom {
namespace {

constexpr std::size_t kMostSymbols = 4 << 20;
constexpr unsigned kEndOfBlock = 256;
constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";

/// Reads zeros past the end; callers ask `overrun` before they trust a value.
class Bits {
 public:
  Bits(std::string_view data, std::uint64_t position) : data_{data}, position_{position} {}

  unsigned peek(unsigned count) const {
    std::uint32_t word = 0;
    const std::size_t byte = position_ / 8;
    for (std::size_t i = 0; i < 3 && byte + i < data_.size(); ++i) {
      word |= std::uint32_t{static_cast<unsigned char>(data_[byte + i])} << (8 * i);
    }
    return (word >> (position_ % 8)) & ((1U << count) - 1);
  }
  unsigned take(unsigned count) {
    const unsigned value = peek(count);
    position_ += count;
    return value;
  }
  void skip(std::uint64_t count) { position_ += count; }
  /// Moves to a byte boundary, and returns all that follows.
  std::string_view align() {
    position_ = (position_ + 7) / 8 * 8;
    return data_.substr(std::min<std::uint64_t>(position_ / 8, data_.size()));
  }
  std::uint64_t position() const { return position_; }
  bool overrun() const { return position_ > data_.size() * 8; }

 private:
  std::string_view data_;
  std::uint64_t position_;
};

class Code {
 public:
  static constexpr unsigned kInvalid = 0xfff;

  /// False unless the lengths use up the code space, which random bits rarely do. Encoders leave it unfilled only
  /// for a single symbol.
  bool assign(std::span<const std::uint8_t> lengths) {
    std::array<unsigned, 17> next{};
    unsigned space = 0;
    for (const std::uint8_t length : lengths) space += length == 0 ? 0 : 1U << (15 - length);
    width_ = *std::ranges::max_element(lengths);
    if (space != 1U << 15 && (width_ > 1 || space > 1U << 14)) return false;
    for (const std::uint8_t length : lengths) next[length + 1] += length == 0 ? 0 : 1;
    for (unsigned length = 1; length <= 15; ++length) next[length] = (next[length - 1] + next[length]) << 1;
    table_.assign(std::size_t{1} << width_, kInvalid << 4);
    for (unsigned symbol = 0; symbol < lengths.size(); ++symbol) {
      if (lengths[symbol] > 0) enter(symbol, lengths[symbol], next[lengths[symbol]]++);
    }
    return true;
  }

  unsigned read(Bits& bits) const {
    const unsigned entry = table_[bits.peek(width_)];
    bits.skip(entry & 15);
    return entry >> 4;
  }

 private:
  void enter(unsigned symbol, unsigned length, unsigned code) {
    std::size_t reversed = 0;
    for (unsigned bit = 0; bit < length; ++bit) reversed |= ((code >> bit) & 1U) << (length - 1 - bit);
    for (; reversed < table_.size(); reversed += std::size_t{1} << length) {
      table_[reversed] = static_cast<std::uint16_t>(symbol << 4 | length);
    }
  }

  unsigned width_ = 0;
  std::vector<std::uint16_t> table_;
};

struct Codes {
  Code literals;
  Code distances;

  bool read(Bits& bits) {
    constexpr std::array<std::uint8_t, 19> kOrder{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15};
    const unsigned literal_count = bits.take(5) + 257;
    const unsigned total = literal_count + bits.take(5) + 1;
    if (literal_count > 286 || total - literal_count > 30) return false;
    std::array<std::uint8_t, 19> widths{};
    for (unsigned i = 0, count = bits.take(4) + 4; i < count; ++i) {
      widths[kOrder[i]] = static_cast<std::uint8_t>(bits.take(3));
    }
    if (!literals.assign(widths)) return false;
    std::vector<std::uint8_t> lengths;
    while (lengths.size() < total) {
      const unsigned symbol = literals.read(bits);
      if (symbol > 18 || (symbol == 16 && lengths.empty())) return false;
      const unsigned times = symbol < 16 ? 1 : symbol == 18 ? bits.take(7) + 11 : bits.take(symbol - 14) + 3;
      const auto length = static_cast<std::uint8_t>(symbol < 16 ? symbol : symbol == 16 ? lengths.back() : 0);
      lengths.insert(lengths.end(), times, length);
    }
    return lengths.size() == total && lengths[kEndOfBlock] > 0 && assign(lengths, literal_count);
  }

  bool use_fixed() {
    std::array<std::uint8_t, 320> lengths{};
    for (unsigned i = 0; i < lengths.size(); ++i) lengths[i] = i >= 288 ? 5 : i < 144 || i >= 280 ? 8 : i < 256 ? 9 : 7;
    return assign(lengths, 288);
  }

  bool assign(std::span<const std::uint8_t> lengths, unsigned literal_count) {
    return literals.assign(lengths.first(literal_count)) && distances.assign(lengths.subspan(literal_count));
  }
};

/// The length of a gzip member's header; nothing if `data` does not start with a whole one.
std::optional<std::size_t> header_length(std::string_view data) {
  if (data.size() < 12 || !data.starts_with(kGzipMagic)) return std::nullopt;
  const auto flags = static_cast<unsigned char>(data[3]);
  std::size_t length = 10;
  if ((flags & 4) != 0) length += 2 + Bits{data, 80}.peek(16);
  for (const int text_flag : {8, 16}) {
    if ((flags & text_flag) != 0) length = std::min(data.find('\0', length), data.size()) + 1;
  }
  if ((flags & 2) != 0) length += 2;
  return length <= data.size() ? std::optional{length} : std::nullopt;
}

class Decoder {
 public:
  Decoder(std::string_view data, std::uint64_t start) : bits_{data, start}, start_{start} {}

  /// Nothing if the bits stop making sense before the data ends.
  std::optional<DeflateSample> run() {
    out_.resize(kDeflateWindow);
    std::iota(out_.begin(), out_.end(), Symbol{256});
    for (bool more = true; more && !bits_.overrun();) {
      const bool last = bits_.take(1) == 1;
      if (!block() && !bits_.overrun()) return std::nullopt;
      if (!last || bits_.overrun()) continue;
      bits_.align();
      bits_.skip(64);
      const std::string_view rest = bits_.align();
      const std::optional<std::size_t> header = header_length(rest);
      if (!header && rest.size() > 64 && rest.find_first_not_of('\0') != std::string_view::npos) return std::nullopt;
      more = header.has_value();
      sample_.joins_members |= more;
      bits_.skip(header.value_or(0) * 8);
    }
    if (sample_.length == 0) return std::nullopt;
    sample_.symbols.assign(out_.begin() + kDeflateWindow, out_.end());
    return std::move(sample_);
  }

  /// The bits that `run` has read, and the symbols that it has made.
  std::uint64_t work() const { return bits_.position() - start_ + out_.size(); }

 private:
  bool block() {
    const unsigned type = bits_.take(2);
    if (type == 0) return stored();
    return type != 3 && (type == 1 ? codes_.use_fixed() : codes_.read(bits_)) && tokens();
  }

  bool stored() {
    bits_.align();
    const unsigned length = bits_.take(16);
    if ((length ^ bits_.take(16)) != 0xffff) return false;
    for (unsigned i = 0; i < length; ++i) emit_literal(bits_.take(8));
    return true;
  }

  bool tokens() {
    while (!bits_.overrun()) {
      const unsigned symbol = codes_.literals.read(bits_);
      if (symbol == kEndOfBlock) return true;
      if (symbol < kEndOfBlock) {
        emit_literal(symbol);
        continue;
      }
      if (symbol > 285) return false;
      const unsigned length = symbol == 285 ? 258 : with_extra_bits(symbol - 257, 4) + 3;
      const unsigned distance_symbol = codes_.distances.read(bits_);
      if (distance_symbol > 29) return false;
      const unsigned distance = with_extra_bits(distance_symbol, 2) + 1;
      for (unsigned i = count(length); i > 0; --i) out_.push_back(out_[out_.size() - distance]);
    }
    return true;
  }

  /// Lengths and distances share one scheme: each `group` symbols take one more extra bit.
  unsigned with_extra_bits(unsigned symbol, unsigned group) {
    if (symbol < 2 * group) return symbol;
    const unsigned extra = symbol / group - 1;
    return ((group + symbol % group) << extra) + bits_.take(extra);
  }

  void emit_literal(unsigned value) {
    if (count(1) > 0) out_.push_back(static_cast<Symbol>(value));
  }

  /// Notes a token, and returns how many of its symbols to keep.
  unsigned count(unsigned length) {
    if (bits_.overrun()) return 0;
    sample_.length += length;
    sample_.bits_read = bits_.position() - start_;
    return out_.size() < kMostSymbols ? length : 0;
  }

  Bits bits_;
  std::uint64_t start_;
  Codes codes_;
  std::vector<Symbol> out_;
  DeflateSample sample_;
};

/// A stored block's header is only 16 bits of evidence, so the block must be of the largest size or end in the data,
/// where the next one confirms it.
bool starts_stored_block(std::string_view data, std::uint64_t position) {
  Bits bits{data, position};
  if (position % 8 != 5 || bits.take(3) != 0) return false;
  const unsigned length = bits.take(16);
  return (length ^ bits.take(16)) == 0xffff && (length == 0xffff || position / 8 + length + 512 < data.size());
}

}  // namespace

std::optional<DeflateSample> sample_gzip_start(std::string_view data) {
  const std::optional<std::size_t> header = header_length(data);
  return header ? Decoder{data, *header * 8}.run() : std::nullopt;
}

std::optional<DeflateSample> sample_gzip_middle(std::string_view data) {
  constexpr std::uint64_t kLeastBits = 8 * 1024;
  // A false start is decoded until it fails, and data can be made of nothing else.
  constexpr std::uint64_t kMostWasted = 32 << 20;
  Codes codes;
  std::uint64_t wasted = 0;
  for (std::uint64_t position = 0; position + kLeastBits < data.size() * 8 && wasted < kMostWasted; ++position) {
    Bits bits{data, position + 1};
    if (!(bits.take(2) == 2 && codes.read(bits)) && !starts_stored_block(data, position)) continue;
    Decoder decoder{data, position};
    if (std::optional<DeflateSample> sample = decoder.run()) return sample;
    wasted += decoder.work();
  }
  return std::nullopt;
}

}  // namespace headroom
