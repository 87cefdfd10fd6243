#include "core/eviction/brake/pulls.h"

#include <gtest/gtest.h>

#include "tests/support/images.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

TEST(Pulls, AManifestAnnouncesTheLayersThatAreMissingOnceAndUntilThePullStalls) {
  const Scratch blobs;
  const TestLayer present = noise_layer(mib(3), 1);
  const TestLayer missing = noise_layer(mib(1), 2);
  for (const Blob& blob : make_image({present, missing}).blobs) {
    if (blob.descriptor.digest != missing.blob.descriptor.digest)
      put(blobs / std::string{blob.descriptor.digest.hex()}, *blob.content);
  }
  Pulls pulls;
  pulls.look_into(blobs.path(), 1s);
  pulls.look_into(blobs.path(), 1s);
  const Bytes announced = missing.blob.descriptor.size.scaled(3.8);
  EXPECT_EQ(pulls.owed(), announced);
  pulls.count(mib(1), 2s);
  EXPECT_EQ(pulls.owed(), announced - mib(1));
  pulls.count({}, 10s);
  EXPECT_EQ(pulls.owed(), Bytes{});
}

}  // namespace
}  // namespace headroom::test
