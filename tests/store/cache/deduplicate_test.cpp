#include <gmock/gmock.h>

#include "base/process.h"
#include "store/cache/parts.h"
#include "tests/support/cache_contents.h"
#include "tests/support/layer_generator.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

/// `HEADROOM_SEEDS=1000` makes a long trial of the property tests.
int seeds() { return std::stoi(environment("HEADROOM_SEEDS").value_or("8")); }

class Deduplication : public testing::Test {
 protected:
  /// Stores and deduplicates the blob, expects it back whole and in ranges, and tells the form that it took.
  cache::Form round_trip(const std::string& blob) {
    const Digest digest = store_blob(cache, blob);
    deduplicate_all(cache);
    EXPECT_TRUE(load_blob(cache, digest) == blob);
    const std::unique_ptr<BlobReader> reader = cache.open_blob("app", digest);
    LayerGenerator dice{blob.size()};
    for (int i = 0; i < 4; ++i) {
      const std::size_t offset = dice.below(blob.size() + 1);
      std::string part(dice.below(1 << 20), '\0');
      const std::string wanted = blob.substr(offset, part.size());
      part.resize(reader->read(offset, part));
      EXPECT_TRUE(part == wanted) << "at " << offset;
    }
    return cache.parts().blobs.form(digest).value();
  }

  std::string through(std::vector<std::string> command, const std::string& input) {
    command.push_back(put(scratch / "input", input));
    const ProcessResult result = run_process({.arguments = command});
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return result.out;
  }

  Scratch scratch;
  Cache cache{scratch / "cache", kNoGraces};
};

TEST_F(Deduplication, AnyTarComesBack) {
  for (int seed = 0; seed < seeds(); ++seed) {
    SCOPED_TRACE(seed);
    EXPECT_EQ(round_trip(LayerGenerator(seed).tar(seed % 4 == 0 ? 9 << 20 : 100 << 10)), cache::Form::recipe);
    cache.collect();
  }
}

TEST_F(Deduplication, AnyDeflateStreamComesBack) {
  for (int seed = 0; seed < seeds(); ++seed) {
    SCOPED_TRACE(seed);
    LayerGenerator generator(seed);
    const std::size_t size = seed % 4 == 0 ? 9 << 20 : 200 << 10;
    const std::string content = (seed % 5 == 1 ? "" : generator.tar(size)) + generator.prose(200 << 10);
    // The second spelling meets the pieces of the first.
    for (const std::string& blob : {generator.gzip(content), generator.gzip(content)}) {
      ASSERT_TRUE(through({"gzip", "-dc"}, blob) == content) << "the generator is wrong";
      EXPECT_EQ(round_trip(blob), cache::Form::recipe);
    }
    cache.collect();
  }
}

TEST_F(Deduplication, SpoiltStreamsComeBackAsTheyWere) {
  for (int seed = 0; seed < 10 * seeds(); ++seed) {
    SCOPED_TRACE(seed);
    LayerGenerator generator(seed);
    std::string blob = generator.gzip(generator.prose(100 << 10));
    for (int i = 0; i < 3; ++i) blob[generator.below(blob.size())] = static_cast<char>(generator.below(256));
    if (seed % 3 == 0) blob.resize(blob.size() - generator.below(blob.size() / 2));
    EXPECT_NE(round_trip(blob), cache::Form::pending);
    cache.collect();
  }
}

TEST_F(Deduplication, ManyEmptyBlocksDoNotFillASegment) {
  std::string blob{"\x1f\x8b\x08\0\0\0\0\0\0\0", 10};
  const std::string text = LayerGenerator{1}.prose(600'000);
  for (std::size_t at = 0; at < text.size(); at += 100) {
    blob += std::string{"\0\0\0\xff\xff\0\x64\0\x9b\xff", 10} + text.substr(at, 100);
  }
  EXPECT_EQ(round_trip(blob + std::string{"\x01\0\0\xff\xff", 5} + "checksum"), cache::Form::recipe);
}

TEST_F(Deduplication, ARebuildAddsLittleWhateverTheEncoder) {
  const std::string first = make_tar(prose_files(1, 120));
  std::vector<File> files = prose_files(1, 120);
  files.insert(files.begin() + 30, {"new", "shifts all that follows"});
  files[60].content = LayerGenerator{999}.prose(40 << 10);
  const std::string second = make_tar(files);
  const std::vector<std::vector<std::string>> encoders{
      {"gzip", "-nc1"}, {"gzip", "-nc9"}, {"pigz", "-nc"}, {"igzip", "-nc"}, {"libdeflate-gzip", "-c"}};
  for (const std::vector<std::string>& encoder : encoders) {
    SCOPED_TRACE(encoder.front() + " " + encoder.back());
    EXPECT_EQ(round_trip(through(encoder, first)), cache::Form::recipe);
    const Bytes before = cache.stats().stored;
    const std::string rebuilt = through(encoder, second);
    EXPECT_EQ(round_trip(rebuilt), cache::Form::recipe);
    EXPECT_LT((cache.stats().stored - before).count, rebuilt.size() / 5);
    cache.collect();
  }
}

TEST_F(Deduplication, AnInsertionInALargeFileMovesFewCuts) {
  std::string content = noise(mib(8), 1);
  round_trip(make_tar({{"model", content}}));
  const Bytes before = cache.stats().stored;
  round_trip(make_tar({{"model", content.insert(3'000'000, "more")}}));
  EXPECT_LT(cache.stats().stored - before, mib(1));
}

TEST_F(Deduplication, OtherBlobsStayWhole) {
  EXPECT_EQ(round_trip(""), cache::Form::whole);
  EXPECT_EQ(round_trip("\x28\xb5\x2f\xfd" + noise(kib(100), 1)), cache::Form::whole);
  EXPECT_EQ(round_trip(gzip(noise(kib(100), 2)) + noise(mib(1), 3)), cache::Form::whole);
  cache.collect();
  EXPECT_THAT(cache::names_in(scratch / "cache/packs"), testing::IsEmpty());
}

TEST_F(Deduplication, AStopLeavesTheBlobWaiting) {
  const std::string blob = make_tar(prose_files(1, 5));
  const Digest digest = store_blob(cache, blob);
  const std::stop_source stop;
  stop.request_stop();
  EXPECT_FALSE(cache.deduplicate_next(stop.get_token()));
  EXPECT_EQ(cache.stats().pending, 1);
  EXPECT_TRUE(cache.deduplicate_next({}));
  EXPECT_EQ(load_blob(cache, digest), blob);
}

TEST_F(Deduplication, AnOriginalStaysIfItsPiecesDoNotReadBack) {
  round_trip(make_tar(prose_files(1, 5)));
  damage(scratch / "cache/packs" / cache::names_in(scratch / "cache/packs").at(0));
  EXPECT_EQ(round_trip(make_tar(prose_files(1, 6))), cache::Form::whole);
}

}  // namespace
}  // namespace headroom::test
