#include <gmock/gmock.h>

#include "core/sources/layout/source.h"
#include "tests/support/images.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

void age(const Path& path) { fs::last_write_time(path, fs::file_time_type::clock::now() - 2h); }

std::size_t blobs_present(const Path& layout, const Image& image) {
  return std::ranges::count_if(
      image.blobs, [&](const Blob& blob) { return fs::exists(layout / blob.descriptor.digest.blob_path()); });
}

/// A layout that was exported twice, which leaves the first export's blobs behind.
class Layouts : public testing::Test {
 protected:
  Layouts() { export_twice(layout); }

  void export_twice(const Path& folder) const {
    write_layout(folder, old_image);
    write_layout(folder, new_image);
  }

  std::vector<Item> items() { return source.survey(Purpose::decide).listing.items; }

  Scratch scratch;
  Path layout = scratch / "caches/app";
  Image old_image = make_image({noise_layer(kib(8), 1)});
  Image new_image = make_index({make_image({noise_layer(kib(8), 2)})});
  LayoutSource source{{.path = scratch / "caches/*"}};
};

TEST_F(Layouts, OnlyUnreachableBlobsAreRemoved) {
  const std::vector<Item> found = items();
  ASSERT_EQ(found.size(), 1U);
  EXPECT_EQ(found[0].layers.size(), old_image.blobs.size());
  EXPECT_FALSE(found[0].hold);

  EXPECT_FALSE(source.remove(found[0]).left);
  EXPECT_EQ(blobs_present(layout, old_image), 0U);
  EXPECT_EQ(blobs_present(layout, new_image), new_image.blobs.size());
  EXPECT_THAT(items(), IsEmpty());
}

TEST_F(Layouts, OldBlobsAreAsYoungAsTheExportThatMadeThemUnreachable) {
  for (const Blob& blob : old_image.blobs) age(layout / blob.descriptor.digest.blob_path());
  EXPECT_GT(items().at(0).last_used, wall_time() - 1h);
  age(layout / "index.json");
  EXPECT_LT(items().at(0).last_used, wall_time() - 1h);
}

TEST_F(Layouts, CacheManifestInTheFormOfAnIndexKeepsItsBlobs) {
  Image cache{.descriptor = old_image.descriptor,
              .blobs = {noise_layer(kib(8), 3).blob, make_blob(media_type::kCacheConfig, R"({"layers":[]})")}};
  const Json children = Json::array(cache.blobs, [](const Blob& blob) { return blob.descriptor.to_json(); });
  cache.blobs.push_back(
      make_blob(media_type::kOciIndex, Json::object({{"schemaVersion", 2}, {"manifests", children}}).dump()));
  cache.descriptor = cache.blobs.back().descriptor;
  write_layout(layout, cache, "cache");

  source.remove(items().at(0));
  EXPECT_EQ(blobs_present(layout, cache), 3U);
}

TEST_F(Layouts, BlobNewerThanTheIndexHoldsTheLayoutUntilItIsOld) {
  age(layout / "index.json");
  for (const Blob& blob : old_image.blobs) age(layout / blob.descriptor.digest.blob_path());
  const Path arriving = put(layout / Digest::of("new").blob_path(), "new");
  EXPECT_TRUE(items().at(0).hold);

  age(arriving);
  fs::create_hard_link(arriving, scratch / "link");
  EXPECT_FALSE(items().at(0).hold);
}

TEST_F(Layouts, ExportThatBeginsAfterTheSurveyIsSparedAndAKilledOneIsNot) {
  const Item item = items().at(0);
  const Path partial = put(layout / "ingest/abc/data", "part of a layer");
  EXPECT_TRUE(source.remove(item).left);
  EXPECT_EQ(blobs_present(layout, old_image), old_image.blobs.size());

  age(partial);
  age(partial.parent_path());
  EXPECT_FALSE(source.remove(items().at(0)).left);
  EXPECT_FALSE(fs::exists(partial.parent_path()));
}

TEST_F(Layouts, BlobThatBecameReachableSinceTheSurveyStays) {
  const Item item = items().at(0);
  write_layout(layout, old_image);
  source.remove(item);
  EXPECT_EQ(blobs_present(layout, old_image), old_image.blobs.size());
  EXPECT_EQ(blobs_present(layout, new_image), new_image.blobs.size());
}

TEST_F(Layouts, BrokenLayoutCostsOnlyItself) {
  for (const char* name : {"index", "manifest", "missing"}) export_twice(scratch / "caches" / name);
  put(scratch / "caches/index/index.json", "{\"manifests\": [");
  put(scratch / "caches/manifest" / new_image.descriptor.digest.blob_path(), "{}");
  fs::remove(scratch / "caches/missing" / new_image.descriptor.digest.blob_path());

  const Survey survey = source.survey(Purpose::decide);
  EXPECT_FALSE(survey.problem);
  EXPECT_THAT(survey.warnings,
              ElementsAre(HasSubstr("index/index.json"), HasSubstr("does not hash"), HasSubstr("is missing")));
  ASSERT_EQ(survey.listing.items.size(), 1U);
  EXPECT_EQ(survey.listing.items[0].name(), layout);
}

TEST_F(Layouts, EntryOfAnUnknownTypeMayNameAnyBlob) {
  old_image.descriptor.media_type = "application/vnd.oci.artifact.manifest.v1+json";
  write_layout(layout, old_image, "artifact");
  const Survey survey = source.survey(Purpose::decide);
  EXPECT_THAT(survey.listing.items, IsEmpty());
  EXPECT_THAT(survey.warnings, ElementsAre(HasSubstr("unknown type")));
}

TEST_F(Layouts, SymlinksLeadNowhere) {
  export_twice(scratch / "private/app");
  fs::create_directory_symlink(scratch / "private/app", scratch / "caches/link");
  const std::vector<Item> found = items();
  ASSERT_EQ(found.size(), 1U);

  fs::rename(scratch / "caches", scratch / "moved");
  fs::create_directory_symlink(scratch / "private", scratch / "caches");
  source.remove(found[0]);
  EXPECT_EQ(blobs_present(scratch / "private/app", old_image), old_image.blobs.size());

  const Survey survey = source.survey(Purpose::decide);
  EXPECT_THAT(survey.listing.layers, IsEmpty());
  EXPECT_THAT(survey.warnings, ElementsAre(HasSubstr("symlink")));
}

TEST_F(Layouts, PathWithoutWildcardsNamesOneLayout) {
  EXPECT_EQ(LayoutSource{{.path = layout}}.survey(Purpose::decide).listing.items.at(0).name(), layout);
  EXPECT_THAT(LayoutSource{{.path = scratch / "absent/*"}}.survey(Purpose::decide).listing.layers, IsEmpty());
}

}  // namespace
}  // namespace headroom::test
