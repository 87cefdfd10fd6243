#include "core/eviction/cached_layers.h"

#include <gmock/gmock.h>

#include "core/sources/cache/source.h"
#include "model/file_group.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

struct HostWithCache : Sketch {
  HostWithCache() { sources.push_back({&kCacheKind, "cache"}); }

  /// A build step of 1 GiB with the blob that it was exported as, which took ten minutes.
  std::size_t step(const std::string& name, Duration idle) {
    const std::vector<std::size_t> own{layer(mib(724)), layer(mib(300))};
    layers[own[0]].took = 7min;
    layers[own[1]].took = 3min;
    layers[own[1]].content = "blob of " + name;
    Item& record = image(name, own, idle);
    record.kind = ItemKind::build_cache;
    record.restore = Restore::rebuild;
    return items.size() - 1;
  }

  /// Returns its layer.
  std::size_t tag(const std::string& name, Bytes stored, Duration idle, const CachedCopy& copy) {
    const std::size_t files = layer(stored);
    layers[files].source = 1;
    layers[files].group = std::make_shared<FileGroup>(FileGroup{.copies = {copy}});
    image(name, {files}, idle).kind = ItemKind::cache_tag;
    items.back().source = 1;
    return files;
  }

  std::vector<RestoreTime> times() const {
    std::vector<RestoreTime> found = restore_times(*this);
    allow_for_cache(*this, found);
    return found;
  }
};

CachedCopy exported(const std::string& step) {
  return {.digest = "blob of " + step, .size = mib(300), .exported = true, .built = true};
}

TEST(CachedLayers, StepThatTheCacheHasLeavesTheEngineBeforeAnOlderOneThatItLacks) {
  HostWithCache host;
  host.step("only here", 8h);
  host.step("exported", 1h);
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("only here"));
  host.tag("app:main", mib(300), 1h, exported("exported"));
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("exported"));
  host.sources[1].problem = "it is damaged";
  EXPECT_THAT(host.removed_for(gib(1)), ElementsAre("only here"));
}

TEST(CachedLayers, EnginesCopyGoesBeforeTheCachesHoweverLongAgoTheTagWasRead) {
  HostWithCache host;
  host.items[host.step("hot", 1h)].recent_uses = 50;
  const std::size_t files = host.tag("app:main", mib(300), 900h, exported("hot"));
  EXPECT_THAT(host.removed_for(mib(1300)), ElementsAre("hot", "app:main"));
  EXPECT_DOUBLE_EQ(host.times()[files].seconds, 600);
}

TEST(CachedLayers, LastCopyIsPricedByWhatItGivesBackAndNotByWhatItTakes) {
  HostWithCache host;
  host.image("pulled", {host.layer(mib(3))}, 1h);
  const std::size_t built = host.tag("app:branch", mib(3), 20h, exported("gone"));
  const std::size_t mirrored =
      host.tag("up/base:1", mib(3), 20h, {.digest = "base", .size = mib(300), .mirrored = true});
  EXPECT_THAT(host.removed_for(mib(9)), ElementsAre("pulled", "up/base:1", "app:branch"));
  EXPECT_GT(host.times()[built].seconds, host.times()[mirrored].seconds);
}

TEST(CachedLayers, StepOnAnExportedOneIsNotInTheCache) {
  HostWithCache host;
  const std::size_t parent = host.step("exported", 1h);
  Item& child = host.items[host.step("later", 1h)];
  child.parents = {parent};
  child.layers.insert(child.layers.end(), {0, 1});
  host.tag("app:main", mib(300), 1h, exported("exported"));
  EXPECT_LT(host.times()[0].seconds, 20);
  EXPECT_DOUBLE_EQ(host.times()[2].seconds, 420);
}

TEST(CachedLayers, PullGetsOnlyWhatIsMirroredAndABuildOnlyWhatWasExported) {
  HostWithCache host;
  host.step("pushed", 1h);
  for (const char* name : {"mirrored", "in a build cache"}) {
    host.image(name, {host.layer(gib(1))});
    host.layers.back().content = name;
  }
  const std::vector<RestoreTime> without = host.times();
  host.tag("app:1", mib(1), 1h, {.digest = "blob of pushed", .built = true});
  host.tag("up/base:1", mib(1), 1h, {.digest = "blob", .chain = "mirrored", .mirrored = true});
  host.tag("app:main", mib(1), 1h, {.digest = "in a build cache", .exported = true});
  EXPECT_EQ(host.times()[0].seconds, without[0].seconds);
  EXPECT_LT(host.times()[2].seconds, without[2].seconds);
  EXPECT_EQ(host.times()[3].seconds, without[3].seconds);
}

}  // namespace
}  // namespace headroom::test
