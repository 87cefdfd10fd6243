#include "store/cache/hits.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/log.h"
#include "base/text.h"
#include "store/cache/parts.h"

namespace headroom::cache {
namespace {

/// The line has one length, so it is overwritten in place: that needs no free space, and leaves no torn file.
std::string line_of(const CacheHits& hits) {
  return fmt::format("{:020} {:020} {:020} {:020}\n", hits.blobs, hits.served.count, hits.not_downloaded.count,
                     hits.steps);
}

CacheHits hits_in(const File& file) {
  const std::string line = file.read(0, std::min<std::uint64_t>(file.size(), line_of({}).size()));
  std::vector<std::uint64_t> numbers;
  for (const std::string_view word : split(trim(line), ' ')) {
    if (const std::optional<std::uint64_t> number = parse_unsigned(word)) numbers.push_back(*number);
  }
  return numbers.size() == 4 ? CacheHits{numbers[0], {numbers[1]}, {numbers[2]}, numbers[3]} : CacheHits{};
}

void add_hit(const CacheFolder& root, Bytes size, bool mirrored, bool step) {
  Fd opened{::open(root.hits().c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
  if (!opened) throw errno_error("open", root.hits().native());
  const File file{std::move(opened), root.hits()};
  file.lock(LockMode::exclusive);
  CacheHits hits = hits_in(file);
  ++hits.blobs;
  hits.served += size;
  if (mirrored) hits.not_downloaded += size;
  if (step) ++hits.steps;
  const std::string line = line_of(hits);
  if (::pwrite(file.fd().get(), line.data(), line.size(), 0) < 0) throw errno_error("write", root.hits().native());
}

bool is_result_of_a_step(Cache::Parts& parts, const Repository& repository, const Digest& blob) {
  const auto is_it = [&](const Contents::Layer& layer) { return layer.is_step && layer.blob == blob; };
  return std::ranges::any_of(repository.links(Link::manifest), [&](const Digest& manifest) {
    const std::shared_ptr<const Outline> outline = unless_damaged([&] { return parts.blobs.outline(manifest); });
    return outline && outline->is_build_cache && std::ranges::count(outline->references, blob) > 0 &&
           std::ranges::any_of(parts.contents.of(manifest)->layers, is_it);
  });
}

class CountingReader : public BlobReader {
 public:
  CountingReader(std::unique_ptr<BlobReader> reader, std::function<void(Bytes)> count)
      : reader_{std::move(reader)}, count_{std::move(count)} {}

  Bytes size() const override { return reader_->size(); }

  std::size_t read(std::uint64_t offset, std::span<char> buffer) override {
    const std::size_t filled = reader_->read(offset, buffer);
    if (offset != read_.count || filled == 0) return filled;
    read_ += Bytes{filled};
    if (read_ == size()) count_(read_);
    return filled;
  }

 private:
  std::unique_ptr<BlobReader> reader_;
  std::function<void(Bytes)> count_;
  Bytes read_;  ///< From the start, without a gap.
};

}  // namespace

std::unique_ptr<BlobReader> counting_hit(Cache& cache, std::string repository, const Digest& digest, bool mirrored,
                                         std::unique_ptr<BlobReader> reader) {
  if (!reader) return nullptr;
  const auto count = [&parts = cache.parts(), name = std::move(repository), digest, mirrored](Bytes size) {
    try {
      add_hit(parts.root, size, mirrored, !mirrored && is_result_of_a_step(parts, {parts.root, name}, digest));
    } catch (const Error& error) {
      log::debug("a hit is not counted: {}", error.what());
    }
  };
  return std::make_unique<CountingReader>(std::move(reader), count);
}

CacheHits read_hits(const CacheFolder& root) {
  const std::optional<File> file = File::open(root.hits());
  if (!file) return {};
  file->lock(LockMode::shared);
  return hits_in(*file);
}

}  // namespace headroom::cache
