#include "oci/deflate_sample.h"

#include <numeric>
#include <string>

#include "oci/token_decoder.h"

namespace headroom {
namespace {

constexpr std::size_t kMostSymbols = 4 << 20;
constexpr BlockHeader::Accept kUsual = BlockHeader::Accept::usual;

class Sampler {
 public:
  explicit Sampler(std::string_view data) : padded_{std::string{data}.append(WordReader::kSlack, '\0')}, bits_{data} {}

  /// Decodes from the block at bit `start`. Nothing if the bits stop making sense before the data ends.
  std::optional<DeflateSample> run(std::uint64_t start) {
    bits_.position = start_ = start;
    sample_ = {};
    out_.resize(kDeflateWindow);
    std::iota(out_.begin(), out_.end(), Symbol{256});
    for (bool more = true; more && !bits_.overrun();) {
      const std::optional<BlockHeader> block = BlockHeader::read(bits_, kUsual);
      const bool decoded = block && (block->stored ? stored() : coded(*block));
      if (bits_.overrun()) break;
      if (!decoded) return std::nullopt;
      if (!block->last) continue;
      bits_.position += -bits_.position % 8 + 64;
      const std::string_view rest = bits_.overrun() ? "" : bits_.data.substr(bits_.position / 8);
      const std::optional<std::size_t> header = gzip_header_size(rest);
      if (!header && rest.size() > 64 && rest.find_first_not_of('\0') != std::string_view::npos) return std::nullopt;
      more = header.has_value();
      sample_.joins_members |= more;
      bits_.position += header.value_or(0) * 8;
    }
    if (sample_.length == 0) return std::nullopt;
    sample_.symbols.assign(out_.begin() + kDeflateWindow, out_.end());
    return std::move(sample_);
  }

  /// The bits that the last run has read, and the symbols that it has made.
  std::uint64_t work() const { return bits_.position - start_ + out_.size(); }

 private:
  bool stored() {
    bits_.position += -bits_.position % 8;
    const unsigned length = bits_.take(16);
    if ((length ^ bits_.take(16)) != 0xffff) return false;
    for (unsigned i = 0; i < length; ++i) add_literal(static_cast<Symbol>(bits_.take(8)));
    return true;
  }

  bool coded(const BlockHeader& block) {
    decoder_.begin(block);
    const std::uint64_t first_byte = bits_.position / 8;
    WordReader reader{&padded_[first_byte], static_cast<unsigned>(bits_.position % 8)};
    const auto catch_up = [&] { bits_.position = first_byte * 8 + reader.consumed(); };
    const std::optional<unsigned> end_bits = decoder_.decode(
        reader, [&] { return !bits_.overrun(); },
        [&](Symbol byte) {
          catch_up();
          add_literal(byte);
        },
        [&](unsigned length, unsigned distance, bool) {
          catch_up();
          for (unsigned i = count(length); i > 0; --i) out_.push_back(out_[out_.size() - distance]);
        });
    catch_up();
    bits_.position += end_bits.value_or(0);
    return end_bits.has_value();
  }

  void add_literal(Symbol byte) {
    if (count(1) > 0) out_.push_back(byte);
  }

  /// Notes a token, and returns how many of its symbols to keep.
  unsigned count(unsigned length) {
    if (bits_.overrun()) return 0;
    sample_.length += length;
    sample_.bits_read = bits_.position - start_;
    return out_.size() < kMostSymbols ? length : 0;
  }

  std::string padded_;
  BitReader bits_;
  std::uint64_t start_ = 0;
  TokenDecoder decoder_;
  std::vector<Symbol> out_;
  DeflateSample sample_;
};

/// A fixed block gives no evidence of itself. A stored block's header gives only 16 bits, so the block must be of the
/// largest size or end in the data, where the next one confirms it.
bool starts_block(BitReader bits) {
  const std::uint64_t start = bits.position;
  if (bits.peek(3) >> 1 == 2) return BlockHeader::read(bits, kUsual).has_value();
  if (start % 8 != 5 || bits.take(3) != 0) return false;
  const unsigned length = bits.take(16);
  return (length ^ bits.take(16)) == 0xffff && (length == 0xffff || start / 8 + length + 512 < bits.data.size());
}

}  // namespace

std::optional<DeflateSample> sample_gzip_start(std::string_view data) {
  const std::optional<std::size_t> header = gzip_header_size(data);
  return header ? Sampler{data}.run(*header * 8) : std::nullopt;
}

std::optional<DeflateSample> sample_gzip_middle(std::string_view data) {
  constexpr std::uint64_t kLeastBits = 8 * 1024;
  // A false start is decoded until it fails, and data can be made of nothing else.
  constexpr std::uint64_t kMostWasted = 32 << 20;
  Sampler sampler{data};
  std::uint64_t wasted = 0;
  for (std::uint64_t position = 0; position + kLeastBits < data.size() * 8 && wasted < kMostWasted; ++position) {
    if (!starts_block({data, position})) continue;
    if (std::optional<DeflateSample> sample = sampler.run(position)) return sample;
    wasted += sampler.work();
  }
  return std::nullopt;
}

}  // namespace headroom
