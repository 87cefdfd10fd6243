#include "core/sources/cache/source.h"

#include <gmock/gmock.h>

#include "store/disk.h"
#include "tests/support/cache_contents.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view kSettings = "min_age = 0\nballast = 0\n[cache]\ngrace = 0\n";

/// Three tags, and three uploads that together are larger than the limit.
class CacheWithUploads : public testing::Test {
 protected:
  CacheWithUploads() {
    for (int i = 1; i <= 3; ++i) {
      store_image(cache_, make_image({noise_layer(kib(500), i)}), std::to_string(i));
      const std::unique_ptr<Upload> upload = cache_.begin_upload("app");
      upload->append(noise(mib(5), i));
      upload->pause();
      ids_.push_back(upload->id());
    }
  }

  void let_clients_die() const {
    for (const Path& file : std::filesystem::directory_iterator{folder_ / "uploads"})
      cache::set_modified(file, wall_time() - 2min);
  }
  Json stats() const { return headroom_.json({"cache", "stats"}); }

  Headroom headroom_{std::string{kSettings} + "limit = '10MiB'"};
  Path folder_ = headroom_.state() / "cache";
  Cache cache_{folder_};
  std::vector<std::string> ids_;
};

TEST_F(CacheWithUploads, DeadOnesAreShownAndGoBeforeAnyTagToKeepTheLimit) {
  let_clients_die();
  EXPECT_EQ(stats()["dead_uploads"].integer(), 3);
  EXPECT_GE(stats()["upload_bytes"].bytes(), mib(15));
  EXPECT_THAT(headroom_.run({"cache", "stats"}).out, HasSubstr("3 unfinished, 3 of them dead"));
  EXPECT_THAT(headroom_.run({"du"}).out, HasSubstr("dead upload"));

  const Json done = headroom_.json({"cache", "gc"});
  EXPECT_EQ(done["removed_uploads"].integer(), 3);
  EXPECT_THAT(done["removed_tags"].strings(), IsEmpty());
  EXPECT_EQ(stats()["uploads"].integer(), 0);
}

TEST_F(CacheWithUploads, OnesUnderWayStayAndCostNoTagItsPlace) {
  EXPECT_THAT(headroom_.json({"cache", "gc"})["removed_tags"].strings(), IsEmpty());
  EXPECT_EQ(stats()["uploads"].integer(), 3);
  EXPECT_EQ(stats()["dead_uploads"].integer(), 0);
  headroom_.json({"prune", "--free", "100%"}, 3);
  EXPECT_EQ(stats()["tags"].integer(), 0);
  EXPECT_TRUE(cache_.resume_upload("app", ids_[0]));
}

TEST_F(CacheWithUploads, PruneTakesDeadOnesFirstButNotOneThatARequestHas) {
  let_clients_die();
  const std::unique_ptr<Upload> stalled = cache_.resume_upload("app", ids_[0]);
  std::vector<std::string> kinds;
  for (const Json& item : headroom_.json({"prune", "--free", "100%"}, 3)["removed"].elements())
    kinds.push_back(item["kind"].string());
  EXPECT_THAT(kinds, ElementsAre("unreachable-blobs", "unreachable-blobs", "cache-tag", "cache-tag", "cache-tag"));
  EXPECT_TRUE(stalled->commit(Digest::of(noise(mib(5), 1))));
}

TEST(CacheSource, ThePacksOfABlobThatWasPushedAgainAreItsTagsAndNoGarbage) {
  const Scratch folder;
  Cache cache{folder.path()};
  const Image image = make_image({noise_layer(mib(4), 1)});
  store_image(cache, image, "main");
  while (cache.deduplicate_next({}, 1)) continue;
  ASSERT_GT(cache.stats().deduplicated, 0U);
  store_image(cache, image, "main", "other");
  ASSERT_GT(cache.stats().pending, 0U);
  const auto is_tag = testing::Field(&Item::kind, ItemKind::cache_tag);
  EXPECT_THAT(CacheSource(folder.path(), {}).survey(Purpose::decide).listing.items, ElementsAre(is_tag, is_tag));
}

TEST(CacheSource, ReplacedBlobsAddNoLayersAndAreStillCountedExactly) {
  const Headroom headroom{std::string{kSettings}};
  const Path folder = headroom.state() / "cache";
  Cache cache{folder};
  for (int i = 0; i < 30; ++i) store_image(cache, make_image({noise_layer(kib(8), i)}), "main");
  for (const Path& file : std::filesystem::directory_iterator{folder / "whole"})
    cache::set_modified(file, TimePoint{500'000h});
  // The tag's files, the replaced ones, and the rest of the folder.
  EXPECT_EQ(CacheSource(folder, {}).survey(Purpose::catch_up).listing.layers.size(), 3U);

  const Bytes before = cache::size_on_disk(folder / "whole");
  const Json pruned = headroom.json({"prune", "--free", "100%"}, 3);
  const Bytes removed = before - cache::size_on_disk(folder / "whole");
  EXPECT_GT(removed, kib(30 * 16));
  EXPECT_NEAR(pruned["planned_bytes"].bytes().real(), removed.real(), removed.real() / 8);  // xfs charges for inodes.
}

}  // namespace
}  // namespace headroom::test
