#include "store/cache/codec/tokens.h"

#include <cstring>

namespace headroom::cache {
namespace {

constexpr std::uint32_t kLongestRun = 255;

/// Plain content has repeats to find. Deflate has taken most of them out of its tokens, which leaves entropy coding.
constexpr int kContentLevel = 3;
constexpr int kTokenLevel = 1;

constexpr Token widen(char byte) { return static_cast<unsigned char>(byte); }

}  // namespace

BitString take_bits(BitReader bits, std::uint32_t count) {
  BitString string{.count = count};
  for (std::uint32_t taken = 0; taken < count; taken += 8) {
    string.bytes += static_cast<char>(bits.take(std::min(8U, count - taken)));
  }
  if (bits.overrun()) throw malformed("the deflate stream is cut short");
  return string;
}

BlockHeader take_block_header(BitReader& bits) {
  if (const std::optional<BlockHeader> header = BlockHeader::read(bits)) return *header;
  throw malformed("a deflate block has no valid header");
}

StreamViews Streams::views() const {
  StreamViews all;
  std::ranges::transform(buffers, all.begin(), view);
  return all;
}

void Streams::append(const StreamViews& more) {
  for (std::size_t i = 0; i < kStreams; ++i) buffers[i].append(more[i]);
}

void Streams::clear() {
  for (Buffer<char>& buffer : buffers) buffer.clear();
}

void Streams::write(std::string& out) const {
  const int level = buffers[kLengths].size() == 0 ? kContentLevel : kTokenLevel;
  for (const Buffer<char>& buffer : buffers) put_compressed(out, view(buffer), level);
}

Streams Streams::read(Fields& fields, std::size_t most) {
  Streams streams;
  for (Buffer<char>& buffer : streams.buffers) {
    buffer = fields.compressed(most);
    most -= buffer.size();
  }
  return streams;
}

std::size_t total_size(const StreamViews& streams) {
  std::size_t total = 0;
  for (const std::string_view stream : streams) total += stream.size();
  return total;
}

void to_streams(Tokens tokens, Streams& streams) {
  streams.clear();
  const auto start = [&](Stream stream) { return streams.buffers[stream].room(tokens.size() + 1); };
  char* literal = start(kLiterals);
  char* const first_run = start(kRuns);
  char* const lengths = start(kLengths);
  char* const high = start(kDistancesHigh);
  char* const low = start(kDistancesLow);
  char* next_run = first_run;
  std::size_t matches = 0;
  std::uint32_t run = 0;
  // Each token is written to every stream, and only the streams of its kind move on.
  for (const Token token : tokens) {
    const std::uint32_t is_match = token >> 8 & 1;
    const std::uint32_t distance = (token >> 16) - 1;
    *literal = lengths[matches] = static_cast<char>(token);
    high[matches] = static_cast<char>(distance >> 7);
    low[matches] = static_cast<char>(distance & 0x7f);
    *next_run = static_cast<char>(run);
    literal += is_match ^ 1;
    matches += is_match;
    next_run += is_match;
    run = (run + 1) & (is_match - 1);
    if (run == kLongestRun) *next_run++ = static_cast<char>(std::exchange(run, 0));
  }
  while (next_run != first_run && widen(next_run[-1]) == kLongestRun) --next_run;
  streams.buffers[kLiterals].end_at(literal);
  streams.buffers[kRuns].end_at(next_run);
  for (const Stream stream : {kLengths, kDistancesHigh, kDistancesLow}) {
    streams.buffers[stream].end_at(streams.buffers[stream].data() + matches);
  }
}

void to_tokens(const StreamViews& streams, Buffer<Token>& tokens) {
  constexpr std::size_t kStride = 16;
  const auto [literals, runs, lengths, high, low] = streams;
  std::size_t counted_literals = 0;
  std::size_t counted_matches = 0;
  for (const char run : runs) {
    counted_literals += widen(run);
    counted_matches += widen(run) != kLongestRun ? 1 : 0;
  }
  if (counted_literals > literals.size() || counted_matches != lengths.size() || high.size() != lengths.size() ||
      low.size() != lengths.size()) {
    throw malformed("the streams of a piece do not fit each other");
  }

  tokens.clear();
  Token* out = tokens.room(literals.size() + lengths.size() + kStride);
  const char* literal = literals.data();
  const char* const end = literal + literals.size();
  std::size_t match = 0;
  for (const char coded : runs) {
    const std::size_t run = widen(coded);
    if (run <= kStride && static_cast<std::size_t>(end - literal) >= kStride) {
      std::array<char, kStride> ahead;  // Copying a fixed number is faster than stopping at the right one.
      std::memcpy(ahead.data(), literal, kStride);
      for (std::size_t i = 0; i < kStride; ++i) out[i] = widen(ahead[i]);
    } else {
      std::transform(literal, literal + run, out, widen);
    }
    literal += run;
    out += run;
    if (run == kLongestRun) continue;
    *out++ = match_token(widen(lengths[match]) + 3, (widen(high[match]) << 7 | (widen(low[match]) & 0x7f)) + 1);
    ++match;
  }
  tokens.end_at(std::transform(literal, end, out, widen));
}

}  // namespace headroom::cache
