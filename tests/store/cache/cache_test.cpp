#include "store/cache/cache.h"

#include <gmock/gmock.h>

#include "store/cache/verify.h"
#include "store/disk.h"
#include "tests/support/cache_contents.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::IsEmpty;

StoredManifest manifest_of(std::string_view type, const Json::Members& members) {
  const std::string text = Json::object(members).with("schemaVersion", 2).with("mediaType", type).dump();
  return {Digest::of(text), std::string{type}, text};
}

class CacheStore : public testing::Test {
 protected:
  /// Lets time pass, by making every file older.
  void wait(Duration time) const {
    for (const auto& entry : std::filesystem::recursive_directory_iterator{folder}) {
      if (entry.is_regular_file()) std::filesystem::last_write_time(entry, entry.last_write_time() - time);
    }
  }

  Path only_file_in(const std::string& name) const { return folder / name / cache::names_in(folder / name).at(0); }

  Scratch scratch;
  Path folder = scratch / "cache";
  Cache cache{folder};
  Image image = prose_image(1, 10);
  Digest layer = image.blobs.front().descriptor.size > kib(32) ? image.blobs[0].descriptor.digest
                                                               : image.blobs[1].descriptor.digest;
};

TEST_F(CacheStore, ReadingMakesNoFolder) {
  EXPECT_FALSE(cache.confirm_blob("app", layer));
  EXPECT_FALSE(cache.manifest("app", "latest"));
  EXPECT_FALSE(cache.deduplicate_next({}));
  EXPECT_TRUE(verify_cache(cache, true).sound());
  cache.collect();
  EXPECT_FALSE(std::filesystem::exists(folder));
}

TEST_F(CacheStore, RefusesANewerFormatAndSomebodyElsesFolder) {
  put(folder / "uploads/precious", "data");
  EXPECT_THROW(store_blob(cache, "x"), Error);
  put(folder / "format", "headroom cache 2\n");
  EXPECT_THROW(cache.collect(), Error);
  EXPECT_THROW(verify_cache(cache, true), Error);
  EXPECT_THAT(cache::names_in(folder), ElementsAre("format", "uploads"));
}

TEST_F(CacheStore, NamesCannotLeaveTheFolder) {
  EXPECT_THROW(cache.begin_upload("../app"), Error);
  EXPECT_THROW(cache.manifest("app", "../../format"), Error);
  store_blob(cache, "x");
  EXPECT_FALSE(cache.resume_upload("app", "../format"));
}

TEST_F(CacheStore, ABlobBelongsToTheRepositoriesThatGotIt) {
  const Digest digest = store_blob(cache, "secret", "team/a");
  EXPECT_FALSE(load_blob(cache, digest, "team/b"));
  EXPECT_FALSE(cache.mount_blob("team/b", digest, "team/c"));
  EXPECT_TRUE(cache.mount_blob("team/b", digest, "team/a"));
  EXPECT_TRUE(cache.remove_blob("team/a", digest));
  EXPECT_EQ(load_blob(cache, digest, "team/b"), "secret");
  EXPECT_EQ(cache.stats().blobs, 1);
}

TEST_F(CacheStore, AnUploadSurvivesARestartAndUndoesACutOffChunk) {
  std::unique_ptr<Upload> upload = cache.begin_upload("app");
  const std::string id = upload->id();
  upload->append("one ");
  EXPECT_FALSE(cache.resume_upload("app", id));
  upload->pause();
  EXPECT_FALSE(cache.resume_upload("other", id));
  cache.resume_upload("app", id)->append("cut off");

  Cache restarted{folder};
  upload = restarted.resume_upload("app", id);
  upload->append("two");
  Hasher hasher{"sha512"};
  hasher.add("one two");
  const Digest digest = hasher.finish();
  EXPECT_TRUE(upload->commit(digest));
  EXPECT_EQ(load_blob(cache, digest), "one two");
}

TEST_F(CacheStore, AWrongDigestOrAMissingLayerStoresNothing) {
  const std::unique_ptr<Upload> upload = cache.begin_upload("app");
  upload->append("other bytes");
  EXPECT_FALSE(upload->commit(layer));
  EXPECT_TRUE(cache.put_manifest("app", {image.descriptor.digest, "", *image.blobs.back().content}, "v1"));
  EXPECT_EQ(cache.stats().blobs + cache.stats().tags, 0);
  EXPECT_THAT(cache::names_in(folder / "uploads"), IsEmpty());
}

TEST_F(CacheStore, AbandonedUploadsExpire) {
  const std::unique_ptr<Upload> open = cache.begin_upload("app");
  cache.begin_upload("app")->pause();
  EXPECT_EQ(cache.collect().uploads, 0);
  wait(2h);
  EXPECT_EQ(cache.collect().uploads, 1);
  EXPECT_TRUE(open->commit(Digest::of("")));
}

TEST_F(CacheStore, GracesKeepWhatAClientMayStillNeed) {
  const Digest confirmed = store_blob(cache, "confirmed");
  const Digest forgotten = store_blob(cache, "forgotten");
  const Image untagged = prose_image(20, 21);
  store_image(cache, untagged, "");
  store_image(cache, image, "v1");
  EXPECT_EQ(cache.collect().blobs, 0);

  wait(1h);
  cache.confirm_blob("app", confirmed);
  cache.manifest("app", "v1");
  cache.remove_tag("app", "v1");
  EXPECT_EQ(cache.collect().blobs, 1);
  EXPECT_FALSE(load_blob(cache, forgotten));
  EXPECT_TRUE(holds_image(cache, image));

  wait(1h);
  cache.collect();
  EXPECT_FALSE(load_blob(cache, confirmed) || load_blob(cache, layer));
  EXPECT_TRUE(holds_image(cache, untagged));
  wait(24h);
  cache.collect();
  EXPECT_EQ(cache.stats().blobs, 0);
  EXPECT_THAT(cache.repositories(), IsEmpty());
}

TEST_F(CacheStore, CollectionFollowsIndexesReferrersAndCacheManifests) {
  const Image index = make_index({make_index({image})});
  store_image(cache, index, "v1");
  const auto stored = [&](std::string_view type, std::string_view content) {
    store_blob(cache, content);
    return Descriptor::of(type, content).to_json();
  };
  const StoredManifest signature =
      manifest_of(media_type::kOciManifest,
                  {{"config", stored("example/signature", "signed")}, {"subject", image.descriptor.to_json()}});
  const StoredManifest build_cache = manifest_of(
      media_type::kOciIndex,
      {{"manifests", Json::array({stored(media_type::kOciGzip, "step"), stored(media_type::kCacheConfig, "{ }")})}});
  ASSERT_FALSE(cache.put_manifest("app", signature, ""));
  ASSERT_FALSE(cache.put_manifest("app", build_cache, "cache"));
  wait(48h);
  EXPECT_EQ(cache.collect().blobs, 0);
  EXPECT_EQ(cache.referrers("app", image.descriptor.digest).at(0).source["artifactType"].string(), "example/signature");

  cache.remove_tag("app", "v1");
  cache.collect();
  EXPECT_EQ(cache.stats().blobs, 3);
  EXPECT_EQ(load_blob(cache, Digest::of("step")), "step");
}

TEST_F(CacheStore, CompactionFreesUnusedPiecesButNotUnderAReader) {
  const Image all = prose_image(1, 200);
  const Image few = prose_image(1, 200, 8);
  store_image(cache, all, "all");
  deduplicate_all(cache);
  store_image(cache, few, "few");
  deduplicate_all(cache);
  const Bytes before = cache.stats().stored;
  const Blob& large = *std::ranges::max_element(all.blobs, {}, [](const Blob& blob) { return blob.descriptor.size; });
  std::unique_ptr<BlobReader> reader = cache.open_blob("app", large.descriptor.digest);

  cache.remove_tag("app", "all");
  Cache other_process{folder, kNoGraces};
  EXPECT_EQ(other_process.collect().spared, 1);
  std::string content(reader->size().count, '\0');
  reader->read(0, content);
  EXPECT_TRUE(content == *large.content);

  reader.reset();
  other_process.collect();
  EXPECT_LT(cache.stats().stored, before.scaled(0.5));
  EXPECT_TRUE(holds_image(cache, few));
  EXPECT_TRUE(verify_cache(cache, false).sound());
}

TEST_F(CacheStore, ALostOrBrokenIndexIsRebuilt) {
  store_image(cache, image, "v1");
  deduplicate_all(cache);
  for (const bool lost : {true, false}) {
    for (const char* name : {"index.db", "index.db-wal", "index.db-shm"}) std::filesystem::remove(folder / name);
    if (!lost) put(folder / "index.db", noise(kib(16), 1));
    Cache reopened{folder, kNoGraces};
    EXPECT_EQ(reopened.collect().blobs, 0);
    EXPECT_TRUE(holds_image(reopened, image));
    EXPECT_TRUE(holds_image(cache, image));
  }
}

TEST_F(CacheStore, DamageAnywhereIsAnErrorThatRepairRemoves) {
  const Image bystander = prose_image(30, 40);
  for (const std::string kind : {"pending", "packs", "recipes", "whole", "missing"}) {
    SCOPED_TRACE(kind);
    std::filesystem::remove_all(folder);
    Cache fresh{folder};
    store_image(fresh, image, "v1");
    store_image(fresh, make_index({image}), "index");
    if (kind != "pending") deduplicate_all(fresh);
    const Path file = kind == "whole" ? folder / kind / image.descriptor.digest.string()
                                      : only_file_in(kind == "missing" ? "packs" : kind);
    store_image(fresh, bystander, "other");
    kind == "missing" ? void(std::filesystem::remove(file)) : damage(file);
    EXPECT_THROW(holds_image(fresh, image), Error);
    EXPECT_EQ(fresh.collect().blobs, 0);

    EXPECT_THAT(verify_cache(fresh, false).tags_touched, ElementsAre("app:index", "app:v1"));
    EXPECT_TRUE(verify_cache(fresh, true).repaired);
    EXPECT_THAT(fresh.tags("app").value(), ElementsAre("other"));
    EXPECT_TRUE(verify_cache(fresh, false).sound());
    store_image(fresh, image, "v1");
    deduplicate_all(fresh);
    EXPECT_EQ(fresh.stats().deduplicated, 2);
    EXPECT_TRUE(holds_image(fresh, image) && holds_image(fresh, bystander));
  }
}

}  // namespace
}  // namespace headroom::test
