#include <algorithm>

#include "oci/deflate_sample.h"
#include "store/cache/codec/deflate_writer.h"
#include "store/cache/codec/splitter.h"
#include "tests/fuzz/target.h"
#include "tests/support/layer_generator.h"

namespace headroom::fuzz {
namespace {

using namespace cache;

struct Content {
  std::uint64_t size = 0;
  std::string start;
};

/// Takes a gzip stream apart as deduplication does, and writes each batch again. Nothing if it has to stay whole.
std::optional<Content> round_trip(std::string_view blob) {
  const File file = file_of(blob);
  const std::unique_ptr<Splitter> splitter = Splitter::of(file);
  Content content;
  std::uint64_t done = 0;
  for (Batch batch;; done = batch.in_blob.end) {
    const std::optional<bool> more = unless_refused(ErrorKind::corrupt, [&] { return splitter->next(batch); });
    if (!more) return std::nullopt;
    if (!*more) break;
    Buffer<char> written;
    DeflateWriter writer{batch.stretches, written, blob.size()};
    writer.write(batch.tokens.span());
    writer.finish();
    require(batch.in_blob.begin == done, "each batch begins where the last one ended");
    require(view(written) == blob.substr(done, batch.in_blob.end - done), "a batch is written as it was read");
    if (content.size == 0) content.start = view(batch.content).substr(0, 1 << 16);
    content.size = batch.content_at + batch.content.size();
  }
  require(done == blob.size(), "the batches cover the blob");
  return content;
}

bool run(std::string_view input) {
  if (!is_gzip(input) || is_tar_header(input)) {
    const std::optional<DeflateSample> middle = sample_gzip_middle(input);
    require(!middle || middle->bits_read <= input.size() * 8, "a sample lies within its input");
    return middle.has_value();
  }
  const std::optional<Content> content = round_trip(input);
  const std::optional<DeflateSample> sample = sample_gzip_start(input);
  if (content && sample) {
    const auto same = [](char byte, Symbol symbol) { return static_cast<unsigned char>(byte) == symbol; };
    require(sample->length == content->size &&
                std::equal(content->start.begin(), content->start.end(), sample->symbols.begin(), same),
            "the cache's decoder and the planner's agree");
  }
  return content.has_value();
}

}  // namespace

Target deflate() {
  test::LayerGenerator dice{1};
  std::vector<std::string> seeds;
  for (std::size_t i = 0; i < 12; ++i) seeds.push_back(dice.gzip(dice.prose(std::size_t{2} << i)));
  seeds.push_back(dice.gzip(dice.tar(2000).substr(0, 4000)));
  seeds.push_back(dice.gzip(std::string(5000, '\0')));
  // Empty blocks, four in five bytes, so many that the first batch ends among the tokens that follow.
  std::string blocks{"\x1f\x8b\x08\0\0\0\0\0\0\0", 10};
  for (std::size_t i = 0; i < kMostStretches / 8 - 1; ++i) blocks.append("\x02\x08\x20\x80\0", 5);
  seeds.push_back(blocks + std::string{"\x03\0\0\0\0\0\0\0\0\0", 10} + seeds[8]);
  for (int middles = 0; middles < 3;) {
    const std::string middle = dice.gzip(dice.prose(3000)).substr(3);
    if (!sample_gzip_middle(middle)) continue;  // It has no block whose start can be told.
    seeds.push_back(middle);
    ++middles;
  }
  return {seeds, run};
}

}  // namespace headroom::fuzz
