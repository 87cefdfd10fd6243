#include "store/cache/codec/deflate_writer.h"

#include <endian.h>

#include <cstring>

namespace headroom::cache {
namespace {

constexpr std::size_t kLongestTokenBytes = 6;
constexpr std::size_t kTokensAtOnce = 16384;

}  // namespace

void BlockCodes::set(const BitString& header) {
  BitReader reader{header.bytes};
  const BlockHeader block = take_block_header(reader);
  const auto literal_codes = codes_of(block.literal_lengths);
  for (std::uint32_t byte = 0; byte < kEndOfBlock; ++byte) {
    symbols_[byte] = block.stored ? Symbol{byte, 8} : Symbol{literal_codes[byte], block.literal_lengths[byte]};
  }
  for (std::uint32_t index = 0; index < kLengthRanges; ++index) {
    const SymbolRange range = length_range(index);
    const std::size_t symbol = kEndOfBlock + 1 + index;
    const std::uint32_t code_bits = block.literal_lengths[symbol];
    for (std::uint32_t extra = 0; extra < 1U << range.extra; ++extra) {
      symbols_[match_token(range.base + extra, 0)] = {literal_codes[symbol] | extra << code_bits,
                                                      code_bits + range.extra};
    }
  }
  const auto distance_codes = codes_of(block.distance_lengths);
  for (std::uint32_t index = 0; index < kDistanceRanges; ++index) {
    const SymbolRange range = distance_range(index);
    const std::uint16_t code_bits = block.distance_lengths[index];
    const Distance distance{distance_codes[index] - (range.base << code_bits), code_bits,
                            static_cast<std::uint16_t>(code_bits + range.extra)};
    const std::uint32_t last = range.base + (1U << range.extra) - 1;
    std::fill(distances_.begin() + slot_of(range.base), distances_.begin() + slot_of(last) + 1, distance);
  }
}

template <typename Range, typename Spell>
void DeflateWriter::put(const Range& values, Spell spell) {
  char* to = out_.room(values.size() * kLongestTokenBytes + sizeof(std::uint64_t));
  auto [bits, count] = partial_;
  for (const auto value : values) {
    const BlockCodes::Code code = spell(value);
    bits |= code.bits << count;
    count += code.count;
    const std::uint64_t word = htole64(bits);
    std::memcpy(to, &word, sizeof word);
    to += count / 8;
    bits >>= count & ~7U;
    count &= 7;
  }
  partial_ = {bits, count};
  out_.end_at(to);
  if (out_.size() > most_) throw malformed("a segment is longer than it says");
}

void DeflateWriter::begin_stretch() {
  if (stretches_.empty()) throw malformed("a segment has more tokens than its blocks");
  const Stretch& stretch = stretches_.front();
  stretches_ = stretches_.subspan(1);
  tokens_left_ = stretch.tokens;
  if (stretch.kind != Stretch::Kind::verbatim) codes_.set(stretch.bits);
  if (stretch.kind == Stretch::Kind::recalled) return;
  put(stretch.bits.bytes, [left = stretch.bits.count](char byte) mutable {
    const std::uint32_t count = std::min(left, 8U);
    left -= count;
    return BlockCodes::Code{static_cast<unsigned char>(byte), count};
  });
}

void DeflateWriter::write(Tokens tokens) {
  while (!tokens.empty()) {
    while (tokens_left_ == 0) begin_stretch();
    const std::size_t count = std::min({tokens.size(), tokens_left_, kTokensAtOnce});
    put(tokens.first(count), [this](Token token) { return codes_.spell(token); });
    tokens = tokens.subspan(count);
    tokens_left_ -= count;
  }
}

void DeflateWriter::finish() {
  while (tokens_left_ == 0 && !stretches_.empty()) begin_stretch();
  if (tokens_left_ != 0) throw malformed("a segment has fewer tokens than its blocks");
}

}  // namespace headroom::cache
