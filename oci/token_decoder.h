#pragma once

#include <endian.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "oci/deflate.h"

namespace headroom {

/// Keeps at least 56 bits at hand, which is more than the longest token. It reads whole words, so `kSlack` more bytes
/// must follow the data.
class WordReader {
 public:
  static constexpr std::size_t kSlack = 32;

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

  std::uint64_t bits() const { return bits_; }
  const char* next() const { return next_; }
  std::uint64_t consumed() const { return (next_ - start_) * 8 - count_; }

 private:
  const char* start_;
  const char* next_;
  std::uint64_t bits_ = 0;
  unsigned count_ = 0;
};

/// Decodes the literals and matches of deflate blocks. No library can do this: they return the content alone.
class TokenDecoder {
 public:
  void begin(const BlockHeader& block) {
    literals_.build(block.literal_lengths, literal_meaning);
    distances_.build(block.distance_lengths, distance_meaning);
  }

  /// While `more()`, calls `literal(byte)` or `match(length, distance, odd)`; `odd` marks the second spelling of the
  /// longest match. Returns the bits of the end of block, which it leaves unread, or 0 short of the end. Nothing at
  /// an unknown code.
  template <typename More, typename Literal, typename Match>
  std::optional<unsigned> decode(WordReader& reader, More more, Literal literal, Match match) const {
    while (more()) {
      reader.refill();
      const Meaning found = literals_.find(reader.bits());
      if (found.kind == Meaning::literal) {
        reader.drop(found.code_bits);
        literal(found.base);
        continue;
      }
      if (found.kind != Meaning::range) [[unlikely]] {
        return found.kind == Meaning::end ? std::optional<unsigned>{found.code_bits} : std::nullopt;
      }
      const std::uint32_t length = found.take_value(reader);
      const Meaning far = distances_.find(reader.bits());
      if (far.kind != Meaning::range) return std::nullopt;
      match(length, far.take_value(reader), length == kLongestMatch && found.extra != 0);
    }
    return 0;
  }

 private:
  /// What a code stands for.
  struct Meaning {
    enum Kind : std::uint8_t { unknown, literal, range, end };

    std::uint16_t base = 0;
    std::uint8_t code_bits = 0;
    std::uint8_t extra : 4 = 0;
    Kind kind : 4 = unknown;

    std::uint32_t take_value(WordReader& reader) const {
      const auto added = static_cast<std::uint32_t>(reader.bits() >> code_bits) & ((1U << extra) - 1);
      reader.drop(code_bits + extra);
      return base + added;
    }
  };

  static Meaning range_meaning(SymbolRange range) {
    return {.base = static_cast<std::uint16_t>(range.base),
            .extra = static_cast<std::uint8_t>(range.extra & 15),
            .kind = Meaning::range};
  }

  static Meaning literal_meaning(std::uint32_t index) {
    if (index < kEndOfBlock) return {.base = static_cast<std::uint16_t>(index), .kind = Meaning::literal};
    if (index == kEndOfBlock) return {.kind = Meaning::end};
    return index <= kEndOfBlock + kLengthRanges ? range_meaning(length_range(index - 257)) : Meaning{};
  }

  static Meaning distance_meaning(std::uint32_t index) {
    return index < kDistanceRanges ? range_meaning(distance_range(index)) : Meaning{};
  }

  /// Finds a code of up to `kBits` bits with one look, and a longer one with two.
  template <unsigned kBits>
  class Table {
   public:
    void build(std::span<const std::uint8_t> lengths, Meaning (*meaning_of)(std::uint32_t)) {
      const auto codes = codes_of(lengths);
      std::fill_n(table_.begin(), kFirst, Meaning{});
      std::size_t used = kFirst;
      for (std::uint32_t index = 0; index < lengths.size(); ++index) {
        Meaning meaning = meaning_of(index);
        meaning.code_bits = lengths[index];
        if (meaning.code_bits == 0 || meaning.kind == Meaning::unknown) continue;
        if (meaning.code_bits <= kBits) {
          fill({table_.data(), kFirst}, codes[index], meaning.code_bits, meaning);
          continue;
        }
        Meaning& prefix = table_[codes[index] % kFirst];
        if (prefix.base == 0) {
          prefix.base = static_cast<std::uint16_t>(std::exchange(used, used + kSecond));
          std::fill_n(&table_[prefix.base], kSecond, Meaning{});
        }
        fill({&table_[prefix.base], kSecond}, codes[index] >> kBits, meaning.code_bits - kBits, meaning);
      }
    }

    Meaning find(std::uint64_t bits) const {
      const Meaning meaning = table_[bits % kFirst];
      if (meaning.kind != Meaning::unknown || meaning.base == 0) [[likely]] {
        return meaning;
      }
      return table_[meaning.base + (bits >> kBits) % kSecond];
    }

   private:
    static constexpr std::size_t kFirst = 1U << kBits;
    static constexpr std::size_t kSecond = 1U << (kLongestCode - kBits);

    static void fill(std::span<Meaning> table, std::size_t code, unsigned bits, Meaning meaning) {
      for (std::size_t i = code; i < table.size(); i += 1U << bits) table[i] = meaning;
    }

    /// An unknown meaning with a base points to the second table of the codes that start like it.
    std::array<Meaning, kFirst + kLiteralSymbols * kSecond> table_;
  };

  Table<11> literals_;
  Table<9> distances_;
};

}  // namespace headroom
