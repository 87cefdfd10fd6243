#include "oci/tar_sample.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <vector>

namespace headroom {
namespace {

constexpr std::size_t kRecord = 512;
constexpr std::size_t kBlock = 4096;
constexpr std::string_view kMagic = "ustar";
constexpr std::size_t kMagicOffset = 257;
constexpr std::size_t kTypeOffset = 156;
/// For an entry without content whose type is unknown: most are folders, which take a block; links take none.
constexpr double kEmptyEntryCost = 0.7 * kBlock;

bool is_magic(std::span<const Symbol> symbols, std::size_t at) {
  return at + kMagic.size() <= symbols.size() && std::equal(kMagic.begin(), kMagic.end(), symbols.begin() + at);
}

/// For each symbol of the unknown window, whether it behaves like a constant byte of a header: an encoder copies such
/// a byte from one header to the next, so it recurs, and always at the same offset in a record.
std::vector<bool> header_symbols(std::span<const Symbol> symbols) {
  std::vector<std::uint32_t> aligned(kDeflateWindow);
  std::vector<std::uint32_t> elsewhere(kDeflateWindow);
  for (std::size_t at = 0; at < symbols.size(); ++at) {
    if (symbols[at] < 256) continue;
    const std::size_t origin = symbols[at] - 256U;
    ++(origin % kRecord == at % kRecord ? aligned : elsewhere)[origin];
  }
  std::vector<bool> found(kDeflateWindow);
  for (std::size_t i = 0; i < kDeflateWindow; ++i) found[i] = aligned[i] >= 2 && elsewhere[i] * 8 <= aligned[i];
  return found;
}

/// The positions of one and the same byte of each header, which is the magic's first if that is ever spelled out.
std::vector<std::size_t> find_headers(std::span<const Symbol> symbols) {
  const std::vector<bool> constant = header_symbols(symbols);
  std::array<std::vector<std::size_t>, kRecord> by_offset;
  std::array<std::size_t, kRecord> spelled{};
  for (std::size_t at = 0; at < symbols.size(); ++at) {
    const bool magic = is_magic(symbols, at);
    if (magic || (symbols[at] >= 256 && constant[symbols[at] - 256U])) by_offset[at % kRecord].push_back(at);
    spelled[at % kRecord] += magic ? 1 : 0;
  }
  const auto* const most_spelled = std::ranges::max_element(spelled);
  if (*most_spelled > 0) return by_offset[most_spelled - spelled.begin()];
  // A header has far more than 40 constant bytes. What recurs at only a few offsets is the padding of files.
  std::ranges::sort(by_offset, std::greater{}, &std::vector<std::size_t>::size);
  const std::vector<std::size_t>& typical = by_offset[40];
  return !typical.empty() && 2 * by_offset.front().size() > 3 * typical.size() ? typical : by_offset.front();
}

}  // namespace

TarSample sample_tar(std::span<const Symbol> symbols) {
  const std::vector<std::size_t> headers = find_headers(symbols);
  const bool exact = std::ranges::any_of(headers, [&](std::size_t at) { return is_magic(symbols, at); });
  TarSample sample;
  for (std::size_t i = 0; i < headers.size(); ++i) {
    const std::size_t at = headers[i];
    const Symbol type = exact && at >= kMagicOffset ? symbols[at - kMagicOffset + kTypeOffset] : Symbol{256};
    // The last entry runs past the sample, and is taken to end in the middle of a block.
    const std::size_t content = i + 1 < headers.size() ? headers[i + 1] - at - kRecord : kBlock / 2;
    const bool extends_next = type == 'x' || type == 'g' || type == 'L' || type == 'K';
    const std::size_t whole_blocks = (content + kBlock - 1) / kBlock * kBlock;
    auto on_disk = static_cast<double>(extends_next ? 0 : whole_blocks);
    if (content == 0) on_disk = type == '5' ? kBlock : type >= 256 ? kEmptyEntryCost : 0;
    sample.entries += extends_next ? 0 : 1;
    sample.rounding += on_disk - static_cast<double>(content + kRecord);
  }
  return sample;
}

}  // namespace headroom
