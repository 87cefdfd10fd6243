#include <gmock/gmock.h>

#include "store/cache/verify.h"
#include "store/disk.h"
#include "tests/support/cache_contents.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::IsEmpty;

/// The parameter is the folder of the damaged file.
class Healing : public testing::TestWithParam<std::string> {
 protected:
  Healing() {
    store_image(cache_, image_, "v1");
    if (GetParam() != "pending") deduplicate_all(cache_);
    const Path place = folder_ / GetParam();
    for (const std::string& name : cache::names_in(place)) damage(place / name);
  }

  void expect_healed() {
    EXPECT_TRUE(holds_image(cache_, image_));
    deduplicate_all(cache_);
    EXPECT_THAT(cache_.collect().warnings, IsEmpty());
    Cache reopened{folder_};
    EXPECT_TRUE(holds_image(reopened, image_));
    EXPECT_THAT(verify_cache(reopened, false).damage, IsEmpty());
  }

  Headroom headroom_;
  Path folder_ = headroom_.state() / "cache";
  Cache cache_{folder_};
  Image image_ = prose_image(1, 10);
};

TEST_P(Healing, ADamagedBlobIsNotConfirmedUntilItIsPushedAgain) {
  for (const Blob& blob : image_.blobs) {
    if (blob.descriptor.is_manifest()) continue;
    const Digest& digest = blob.descriptor.digest;
    const bool sound = cache::unless_damaged([&] { return load_blob(cache_, digest); }).has_value();
    EXPECT_EQ(cache_.confirm_blob("app", digest).has_value(), sound);
    EXPECT_EQ(cache_.mount_blob("other", digest, "app"), sound);
  }
  EXPECT_THROW(holds_image(cache_, image_), Error);
  store_image(cache_, image_, "v1");
  expect_healed();
  EXPECT_TRUE(cache_.confirm_blob("app", image_.blobs[0].descriptor.digest));
  EXPECT_TRUE(cache_.confirm_blob("app", image_.blobs[1].descriptor.digest));
}

TEST_P(Healing, AnImportHealsToo) {
  const Scratch layout;
  write_layout(layout.path(), image_);
  headroom_.json({"cache", "import", "oci:" + layout.path().native(), "app:v1"});
  expect_healed();
}

INSTANTIATE_TEST_SUITE_P(Cache, Healing, testing::Values("pending", "whole", "recipes", "packs"),
                         [](const auto& each) { return each.param; });

TEST(SecondPush, LeavesASoundRecipeAsItIs) {
  const Scratch scratch;
  Cache cache{scratch / "cache"};
  const Image image = prose_image(1, 10);
  const auto push_and_find_recipe = [&] {
    store_image(cache, image, "v1");
    deduplicate_all(cache);
    const Path recipes = scratch / "cache/recipes";
    return cache::File::open(recipes / cache::names_in(recipes).at(0)).value();
  };
  const cache::File first = push_and_find_recipe();
  push_and_find_recipe();
  EXPECT_FALSE(first.is_unlinked());
  EXPECT_EQ(cache.stats().pending, 0U);
}

}  // namespace
}  // namespace headroom::test
