#include "store/cache/codec/inflater.h"

#include <endian.h>

#include <cstring>

namespace headroom::cache {
namespace {

constexpr std::size_t kInputWindow = 1 << 20;
/// More than a stored block, and the bound on a member's header and on bytes after the last member.
constexpr std::size_t kLeastInput = 128 << 10;
/// The decoding loop reads and writes whole words, a little past what it needs.
constexpr std::size_t kSlack = 32;
/// Each block costs a table, so a file of tiny blocks is not worth the time.
constexpr std::uint64_t kLeastAverageBlock = 64;
constexpr std::uint64_t kFreeBlocks = 16384;

/// What a code stands for.
struct Symbol {
  enum Kind : std::uint8_t { unknown, literal, range, end };

  std::uint16_t base = 0;
  std::uint8_t code_bits = 0;
  std::uint8_t extra : 4 = 0;
  Kind kind : 4 = unknown;
};

Symbol range_symbol(Range range) {
  return {.base = static_cast<std::uint16_t>(range.base),
          .extra = static_cast<std::uint8_t>(range.extra & 15),
          .kind = Symbol::range};
}

Symbol literal_symbol(std::uint32_t index) {
  if (index < kEndOfBlock) return {.base = static_cast<std::uint16_t>(index), .kind = Symbol::literal};
  if (index == kEndOfBlock) return {.kind = Symbol::end};
  return index <= kEndOfBlock + kLengthRanges ? range_symbol(length_range(index - 257)) : Symbol{};
}

Symbol distance_symbol(std::uint32_t index) {
  return index < kDistanceRanges ? range_symbol(distance_range(index)) : Symbol{};
}

/// Finds a code of up to `kBits` bits with one look, and a longer one with two.
template <unsigned kBits>
class Decoder {
 public:
  void build(std::span<const std::uint8_t> lengths, Symbol (*meaning)(std::uint32_t)) {
    const auto codes = codes_of(lengths);
    std::fill_n(table_.begin(), kFirst, Symbol{});
    std::size_t used = kFirst;
    for (std::uint32_t index = 0; index < lengths.size(); ++index) {
      Symbol symbol = meaning(index);
      symbol.code_bits = lengths[index];
      if (symbol.code_bits == 0 || symbol.kind == Symbol::unknown) continue;
      if (symbol.code_bits <= kBits) {
        fill({table_.data(), kFirst}, codes[index], symbol.code_bits, symbol);
        continue;
      }
      Symbol& prefix = table_[codes[index] % kFirst];
      if (prefix.base == 0) {
        prefix.base = static_cast<std::uint16_t>(std::exchange(used, used + kSecond));
        std::fill_n(&table_[prefix.base], kSecond, Symbol{});
      }
      fill({&table_[prefix.base], kSecond}, codes[index] >> kBits, symbol.code_bits - kBits, symbol);
    }
  }

  Symbol find(std::uint64_t bits) const {
    const Symbol symbol = table_[bits % kFirst];
    if (symbol.kind != Symbol::unknown || symbol.base == 0) [[likely]] {
      return symbol;
    }
    return table_[symbol.base + (bits >> kBits) % kSecond];
  }

 private:
  static constexpr std::size_t kFirst = 1U << kBits;
  static constexpr std::size_t kSecond = 1U << (kLongestCode - kBits);

  static void fill(std::span<Symbol> table, std::size_t code, unsigned bits, Symbol symbol) {
    for (std::size_t i = code; i < table.size(); i += 1U << bits) table[i] = symbol;
  }

  /// An unknown symbol with a base points to the second table of the codes that start like it.
  std::array<Symbol, kFirst + kLiteralSymbols * kSecond> table_;
};

/// Keeps at least 56 bits at hand, which is more than the longest token.
class WordReader {
 public:
  WordReader(const char* start, unsigned skip) : start_{start}, next_{start} {
    refill();
    drop(skip);
  }

  void refill() {
    std::uint64_t word = 0;
    std::memcpy(&word, next_, sizeof word);
    bits_ |= le64toh(word) << count_;
    next_ += (63 - count_) / 8;
    count_ |= 56;
  }
  void drop(unsigned count) {
    bits_ >>= count;
    count_ -= count;
  }
  std::uint32_t take_value(Symbol symbol) {
    const auto extra = static_cast<std::uint32_t>(bits_ >> symbol.code_bits) & ((1U << symbol.extra) - 1);
    drop(symbol.code_bits + symbol.extra);
    return symbol.base + extra;
  }

  std::uint64_t bits() const { return bits_; }
  const char* next() const { return next_; }
  std::uint64_t consumed() const { return (next_ - start_) * 8 - count_; }

 private:
  const char* start_;
  const char* next_;
  std::uint64_t bits_ = 0;
  unsigned count_ = 0;
};

/// May write up to 15 bytes too many.
void copy_match(char* to, std::size_t distance, std::size_t length) {
  constexpr std::size_t kStride = 16;
  const char* from = to - distance;
  if (distance >= kStride) [[likely]] {
    for (std::size_t i = 0; i < length; i += kStride) std::memcpy(to + i, from + i, kStride);
  } else if (distance == 1) {
    std::memset(to, *from, length);
  } else {
    for (std::size_t i = 0; i < length; ++i) to[i] = from[i];
  }
}

/// The length of the member's header at the start of `input` (RFC 1952).
std::size_t member_header_size(std::string_view input) {
  enum Flag { checked = 2, extra = 4, name = 8, comment = 16 };
  Fields fields{input};
  const char flags = fields.bytes(10)[3];
  if ((flags & extra) != 0) fields.bytes(fields.fixed(2));
  for (const Flag text : {name, comment}) {
    while ((flags & text) != 0 && fields.fixed(1) != 0) {
    }
  }
  if ((flags & checked) != 0) fields.bytes(2);
  return fields.bytes(0).data() - input.data();
}

}  // namespace

struct Inflater::Tables {
  Decoder<11> literals;
  Decoder<9> distances;
};

bool is_gzip(std::string_view start) { return start.starts_with("\x1f\x8b\x08"); }

Inflater::Inflater(const File& file) : file_{file}, file_size_{file.size()}, tables_{std::make_unique<Tables>()} {}

Inflater::~Inflater() = default;

bool Inflater::inflate(Inflated& out, std::size_t content, std::size_t stretches) {
  while (next_ != Next::nothing && out.content.size() < content && out.stretches.size() < stretches) {
    if (next_ == Next::member) {
      read_member_header(out);
    } else if (next_ == Next::block) {
      read_block_header(out);
    } else if (next_ == Next::coded_tokens) {
      read_coded(out, content);
    } else if (next_ == Next::stored_tokens) {
      read_stored(out);
    } else {
      keep(out, Stretch::Kind::verbatim, -position_ % 8 + 64);
      next_ = Next::member;
    }
  }
  return next_ != Next::nothing;
}

std::string_view Inflater::input() {
  const std::uint64_t at = position_ / 8;
  const std::uint64_t window_end = window_at_ + window_.size();
  if (at + kLeastInput > window_end && window_end < file_size_) {
    window_.clear();
    char* const start = window_.room(kInputWindow + kSlack);
    const std::size_t wanted = std::min<std::uint64_t>(kInputWindow, file_size_ - at);
    if (read_at(file_.fd(), file_.path().native(), at, {start, wanted}) != wanted) throw malformed("the file shrank");
    std::fill_n(start + wanted, kSlack, 0);
    window_.end_at(start + wanted);
    window_at_ = at;
  }
  return view(window_).substr(at - window_at_);
}

void Inflater::keep(Inflated& out, Stretch::Kind kind, std::uint64_t bits) {
  BitString kept = BitReader{input(), position_ % 8}.take_string(static_cast<std::uint32_t>(bits));
  position_ += bits;
  out.stretches.push_back({.kind = kind, .bits = std::move(kept), .tokens_at = position_});
}

void Inflater::read_member_header(Inflated& out) {
  const std::string_view start = input().substr(0, kLeastInput);
  if (is_gzip(start)) {
    keep(out, Stretch::Kind::verbatim, member_header_size(start) * 8);
    next_ = Next::block;
    return;
  }
  if (start.size() == kLeastInput) throw malformed("much else follows the gzip stream");
  keep(out, Stretch::Kind::verbatim, start.size() * 8);
  next_ = Next::nothing;
}

void Inflater::read_block_header(Inflated& out) {
  if (++blocks_ > kFreeBlocks + position_ / 8 / kLeastAverageBlock) throw malformed("its deflate blocks are tiny");
  BitReader bits{input(), position_ % 8};
  const BlockHeader header = BlockHeader::read(bits);
  keep(out, Stretch::Kind::header, bits.position() - position_ % 8);
  after_block_ = header.last ? Next::trailer : Next::block;
  if (header.stored) {
    keep(out, Stretch::Kind::verbatim, -position_ % 8 + 32);
    const BitString& kept = out.stretches.back().bits;
    stored_size_ = BitReader{kept.bytes, kept.count - 32}.take(16);
    next_ = Next::stored_tokens;
  } else {
    tables_->literals.build(header.literal_lengths, literal_symbol);
    tables_->distances.build(header.distance_lengths, distance_symbol);
    next_ = Next::coded_tokens;
  }
}

void Inflater::read_stored(Inflated& out) {
  const std::string_view bytes = Fields{input()}.bytes(stored_size_);
  out.content.append(bytes);
  const auto as_token = [](char byte) -> Token { return static_cast<unsigned char>(byte); };
  out.tokens.end_at(std::transform(bytes.begin(), bytes.end(), out.tokens.room(bytes.size()), as_token));
  out.stretches.back().tokens += stored_size_;
  position_ += bytes.size() * 8;
  next_ = after_block_;
}

void Inflater::read_coded(Inflated& out, std::size_t content) {
  const std::string_view bytes = input();
  // Short of the file's end, the loop has to stop before it takes the zeros after the window for input.
  const bool is_last_window = window_at_ + window_.size() == file_size_;
  const char* const input_end = bytes.data() + bytes.size() + 16 - (is_last_window ? 0 : kSlack);
  const std::size_t wanted = std::min(content - out.content.size(), kInputWindow);
  char* to = out.content.room(wanted + kLongestMatch + kSlack);
  const char* const history = out.content.data();
  const char* const output_end = to + wanted;
  Token* const first_token = out.tokens.room(wanted);
  Token* token = first_token;
  const Tables& tables = *tables_;
  WordReader reader{bytes.data(), static_cast<unsigned>(position_ % 8)};
  unsigned end_bits = 0;

  while (to < output_end && reader.next() < input_end) {
    reader.refill();
    const Symbol symbol = tables.literals.find(reader.bits());
    if (symbol.kind == Symbol::literal) {
      reader.drop(symbol.code_bits);
      *to++ = static_cast<char>(symbol.base);
      *token++ = symbol.base;
      continue;
    }
    if (symbol.kind != Symbol::range) [[unlikely]] {
      if (symbol.kind == Symbol::unknown) throw malformed("the deflate stream has an unknown code");
      end_bits = symbol.code_bits;
      break;
    }
    const std::uint32_t length = reader.take_value(symbol);
    const Symbol far = tables.distances.find(reader.bits());
    const std::uint32_t distance = reader.take_value(far);
    // The longest match has a second spelling, which its token would not tell from the first.
    if (far.kind != Symbol::range || distance > to - history || (length == kLongestMatch && symbol.extra != 0)) {
      throw malformed("the deflate stream has an odd match");
    }
    copy_match(to, distance, length);
    to += length;
    *token++ = match_token(length, distance);
  }

  position_ += reader.consumed() - position_ % 8;
  if (position_ > file_size_ * 8) throw malformed("the deflate stream is cut short");
  out.content.end_at(to);
  out.tokens.end_at(token);
  out.stretches.back().tokens += static_cast<std::uint32_t>(token - first_token);
  if (end_bits == 0) return;
  keep(out, Stretch::Kind::verbatim, end_bits);
  next_ = after_block_;
}

}  // namespace headroom::cache
