#include <gmock/gmock.h>

#include "agent/registry/maintenance_threads.h"
#include "store/cache/parts.h"
#include "tests/support/cache_contents.h"
#include "tests/support/lab.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

TEST(CacheBacklog, ThatCrowdsTheDiskIsDeduplicatedBesideJobsAlsoAfterAPruneWasInTheWay) {
  const LoopFilesystem disk{"ext4-in-memory", mib(100)};
  Cache cache{disk / "cache"};
  store_image(cache, make_image({noise_layer(mib(8), 1)}), "main");
  ASSERT_GT(cache.stats().pending, 0U);
  const Config config;
  registry::Traffic traffic;
  registry::MaintenanceThreads threads{cache, config, disk.path()};
  {
    const cache::File pruning = cache.parts().root.lock_packs();
    for (const Stopwatch clock; clock.elapsed() < 1500ms; sleep_for(50ms)) threads.tick(traffic, true);
  }
  EXPECT_TRUE(eventually([&] {
    threads.tick(traffic, true);
    return cache.stats().pending == 0;
  }));
}

}  // namespace
}  // namespace headroom::test
