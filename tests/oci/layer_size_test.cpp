#include "oci/layer_size.h"

#include <fmt/core.h>
#include <gtest/gtest.h>
#include <zstd.h>

#include "tests/support/fake_registry.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using Basis = LayerSize::Basis;

/// Random text over so many letters: the fewer, the better it compresses.
std::string text(Bytes size, int letters, std::uint64_t seed = 1) {
  std::string data = noise(size, seed);
  for (char& c : data) c = static_cast<char>('0' + static_cast<unsigned char>(c) % letters);
  return data;
}

struct Probe {
  LayerSize size;
  double share_read = 0;
};

Probe probe(const VirtualBlob& blob, bool ranges = true) {
  std::atomic<std::uint64_t> read{0};
  const LayerSize size = probe_layer(blob.size, [&](std::uint64_t offset, Bytes length) -> std::optional<std::string> {
    if (offset > 0 && !ranges) return std::nullopt;
    read += length.count;
    return blob.read(offset, length.count);
  });
  return {size, static_cast<double>(read) / blob.size.real()};
}

LayerSize probe(const std::string& blob, bool ranges = true) {
  return probe({{blob.size()}, [&](std::uint64_t at, std::size_t length) { return blob.substr(at, length); }}, ranges)
      .size;
}

void expect_range_around(const LayerSize& size, std::size_t tar) {
  EXPECT_EQ(size.basis, Basis::sampled);
  EXPECT_LE(size.tar_low.count, tar);
  EXPECT_GE(size.tar_high.count, tar);
  EXPECT_NEAR(size.tar.real() / static_cast<double>(tar), 1, 0.1);
}

TEST(LayerSize, ASingleMemberIsExactAtAnySmallSize) {
  for (const Bytes size : {Bytes{1}, kib(200), kib(700), mib(6)}) {
    for (const std::string& content : {text(size, 8), noise(size, 1), std::string(size.count, 'x')}) {
      const TestLayer layer = make_layer({{"file", content}});
      const LayerSize found = probe(*layer.blob.content);
      EXPECT_EQ(found.basis, Basis::exact) << size.count;
      EXPECT_EQ(found.tar, layer.tar_size);
    }
  }
}

TEST(LayerSize, SamplesSettleTheMultipleOfFourGibibytesFromUnderOnePercent) {
  const std::vector<std::string> kinds{text(mib(1), 2), noise(mib(1), 1), text(mib(1), 12),
                                       std::string(mib(1).count, '\0')};
  for (const std::uint64_t megabytes : {300, 4000, 5000, 8000, 40000}) {
    std::vector<Stretch> stretches;
    for (std::size_t i = 0; i < 10; ++i) stretches.push_back({kinds[i % 9 % 4], megabytes / 10});
    const auto [size, share_read] = probe(long_gzip(stretches));
    EXPECT_EQ(size.tar, mib(megabytes));
    EXPECT_LT(share_read, 0.01);
  }
}

TEST(LayerSize, ASmallBlobCanHoldMoreThanFourGibibytes) {
  EXPECT_EQ(probe(long_gzip({{std::string(mib(4).count, '\0'), 2200}})).size.tar, mib(8800));
}

TEST(LayerSize, TheTrailerOfTheLastOfManyMembersIsNotBelieved) {
  const std::string part = text(mib(2), 8);
  std::string small_members;
  for (std::size_t at = 0; at < part.size(); at += kib(64).count) small_members += gzip(part.substr(at, kib(64).count));
  expect_range_around(probe(small_members), part.size());
  expect_range_around(probe(gzip(part) + gzip(part) + gzip(part)), 3 * part.size());
}

TEST(LayerSize, AServerThatIgnoresRangesGivesARangeFromTheStart) {
  const TestLayer layer = make_layer({{"file", text(mib(8), 8)}});
  expect_range_around(probe(*layer.blob.content, false), layer.tar_size.count);
}

TEST(LayerSize, ZstdIsExactWhereItsFrameStatesALengthAndSampledElsewhere) {
  const std::string tar = make_tar({{"file", text(mib(8), 8)}});
  const auto compress = [&](int states_length) {
    const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context{ZSTD_createCCtx(), ZSTD_freeCCtx};
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_contentSizeFlag, states_length);
    std::string packed(tar.size(), '\0');
    packed.resize(ZSTD_compress2(context.get(), packed.data(), packed.size(), tar.data(), tar.size()));
    return packed;
  };
  EXPECT_EQ(probe(compress(1)).tar.count, tar.size());
  expect_range_around(probe(compress(0)), tar.size());
}

TEST(LayerSize, WhatIsNoKnownFormatIsAssumed) {
  EXPECT_EQ(probe(text(mib(1), 8)).basis, Basis::assumed);
  EXPECT_EQ(probe("\x1f\x8b\x08" + noise(mib(1), 1)).basis, Basis::assumed);
}

TEST(LayerSize, ManySmallFilesTakeWholeBlocksAndInodes) {
  constexpr std::size_t kFiles = 8000;
  std::vector<File> files;
  for (std::size_t i = 0; i < kFiles; ++i) files.push_back({fmt::format("folder/{}", i), text({700}, 40, i)});
  for (const std::string& blob : {gzip(make_tar(files)), make_tar(files)}) {
    const Space on_disk = probe(blob).on_disk;
    EXPECT_NEAR(on_disk.bytes.real() / (kFiles * 4096), 1, 0.1);
    EXPECT_NEAR(static_cast<double>(on_disk.inodes) / kFiles, 1, 0.1);
  }
}

}  // namespace
}  // namespace headroom::test
