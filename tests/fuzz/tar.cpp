#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "oci/tar_sample.h"
#include "store/cache/codec/splitter.h"
#include "tests/fuzz/target.h"
#include "tests/support/layer_generator.h"

namespace headroom::fuzz {
namespace {

using namespace cache;

/// Mends the checksum of each block that has the magic, without which no mutated header would be read.
std::string with_checksums(std::string_view input) {
  std::string tar{input};
  for (std::size_t at = 0; at + kTarBlock <= tar.size(); at += kTarBlock) {
    if (tar.compare(at + 257, 5, "ustar") != 0) continue;
    tar.replace(at + 148, 8, 8, ' ');
    unsigned sum = 0;
    for (std::size_t i = 0; i < kTarBlock; ++i) sum += static_cast<unsigned char>(tar[at + i]);
    tar.replace(at + 148, 6, fmt::format("{:06o}", sum));
  }
  return tar;
}

std::vector<Extent> cut(std::string_view tar, std::size_t step) {
  Cutter cutter;
  std::vector<Extent> pieces;
  for (std::size_t at = 0; at < tar.size(); at += step) {
    const std::uint64_t settled = cutter.settled();
    const std::size_t known = pieces.size();
    cutter.add(tar.substr(at, step), pieces);
    require(pieces.size() == known || pieces[known].begin >= settled, "no piece begins in what was settled");
  }
  cutter.flush(pieces);
  return pieces;
}

void check_cuts(std::string_view tar) {
  const std::vector<Extent> pieces = cut(tar, tar.size());
  std::uint64_t done = 0;
  for (const Extent& piece : pieces) {
    require(done <= piece.begin && piece.begin < piece.end && piece.end <= tar.size(), "pieces are in order");
    require(piece.end - piece.begin <= kLargestPiece, "no piece is too large");
    done = piece.end;
  }
  const auto same = [](Extent a, Extent b) { return a.begin == b.begin && a.end == b.end; };
  require(std::ranges::equal(pieces, cut(tar, 100 + tar.size() % 700), same), "cuts do not depend on the reads");
}

void check_batches(std::string_view tar) {
  const File file = file_of(tar);
  const std::unique_ptr<Splitter> splitter = Splitter::of(file);
  std::string joined;
  for (Batch batch; splitter->next(batch);) joined += batch.content_of(batch.in_blob);
  require(joined == tar, "the batches make the tar");
}

/// High bytes stand for those of an unknown window, as in the middle of a gzip stream.
void check_sample(std::string_view tar) {
  std::vector<Symbol> symbols;
  for (const unsigned char byte : tar) {
    symbols.push_back(byte < 0xc0 ? byte : static_cast<Symbol>(256 + byte % 64 * kTarBlock + symbols.size() % 512));
  }
  const TarSample sample = sample_tar(symbols);
  const auto size = static_cast<double>(tar.size() + kTarBlock);
  require(sample.entries <= size / kTarBlock && std::abs(sample.rounding) <= 8 * size, "a sample is in proportion");
}

bool run(std::string_view input) {
  const std::string tar = with_checksums(input);
  check_cuts(tar);
  if (tar.size() % 8 == 0) check_sample(tar);  // It takes ten times as long as the rest.
  if (is_tar_header(tar)) check_batches(tar);
  return is_tar_header(tar);
}

}  // namespace

Target tar() {
  test::LayerGenerator dice{2};
  std::vector<std::string> seeds(30);
  for (std::string& seed : seeds) seed = dice.tar(3000).substr(0, 6000);
  return {seeds, run};
}

}  // namespace headroom::fuzz
