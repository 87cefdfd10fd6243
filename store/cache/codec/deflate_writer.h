#pragma once

#include "store/cache/codec/tokens.h"

namespace headroom::cache {

/// How one block spells each token.
class BlockCodes {
 public:
  /// Some bits of the stream.
  struct Code {
    std::uint64_t bits;
    std::uint32_t count;
  };

  /// Takes the codes from a block's header.
  void set(const BitString& header);

  Code spell(Token token) const {
    const Symbol symbol = symbols_[token & 0x1ff];
    const std::uint32_t distance = token >> 16;
    const Distance far = distances_[slot_of(distance)];
    return {symbol.bits | std::uint64_t{(distance << far.code_bits) + far.bias} << symbol.count,
            symbol.count + far.count};
  }

 private:
  /// A literal, or a length with its extra bits.
  struct Symbol {
    std::uint32_t bits;
    std::uint32_t count;
  };
  struct Distance {
    std::uint32_t bias;  ///< The code, less the range's base in the place of the extra bits.
    std::uint16_t code_bits;
    std::uint16_t count;
  };

  /// Beyond 256, every range covers whole multiples of 128. A literal has the distance 0, which takes no bits.
  static constexpr std::uint32_t slot_of(std::uint32_t distance) {
    return std::min(distance, 256 + ((distance + 127) >> 7));
  }

  std::array<Symbol, 512> symbols_{};
  std::array<Distance, 513> distances_{};
};

/// Writes one segment of a gzip stream again from its stretches and its tokens. It searches for no matches, and so
/// gives back any encoder's output. Bits after the last whole byte are left to the next segment.
class DeflateWriter {
 public:
  /// Throws once `out` would grow past `most` bytes.
  DeflateWriter(std::span<const Stretch> stretches, Buffer<char>& out, std::size_t most)
      : stretches_{stretches}, out_{out}, most_{most} {}

  void write(Tokens tokens);
  void finish();

 private:
  void begin_stretch();
  template <typename Range, typename Spell>
  void put(const Range& values, Spell spell);

  std::span<const Stretch> stretches_;  ///< Those not yet begun.
  Buffer<char>& out_;
  std::size_t most_;
  BlockCodes codes_;
  std::size_t tokens_left_ = 0;
  BlockCodes::Code partial_{0, 0};  ///< Less than a byte.
};

}  // namespace headroom::cache
