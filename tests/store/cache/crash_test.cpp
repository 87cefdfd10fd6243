#include <fcntl.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <thread>

#include "store/cache/disk.h"
#include "store/cache/verify.h"
#include "tests/support/cache_contents.h"
#include "tests/support/layer_generator.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

/// Rebuilds that share most of their files, so that removing one leaves packs partly used.
std::vector<Image> rebuilds(int count) {
  std::vector<Image> images;
  images.reserve(count);
  for (int i = 0; i < count; ++i) images.push_back(prose_image(2 * i, 2 * i + 6));
  return images;
}

TEST(CacheFaults, AnyChangeMayFailWithoutHarm) {
  const std::vector<Image> images = rebuilds(2);
  for (int failing = 0;; ++failing) {
    SCOPED_TRACE(failing);
    const Scratch scratch;
    std::atomic<int> changes = 0;
    cache::observe_changes([&](cache::Change, const Path&) {
      if (changes++ == failing) throw Error{ErrorKind::failed, "injected"};
    });
    std::optional<Image> acknowledged;
    try {
      Cache cache{scratch / "cache", kNoGraces};
      for (const Image& image : images) {
        acknowledged.reset();  // Once the tag moves, the earlier image is free to go.
        store_image(cache, image, "latest");
        acknowledged = image;
        deduplicate_all(cache, 1);
        cache.collect();
      }
    } catch (const Error& error) {
      EXPECT_STREQ(error.what(), "injected");
    }
    cache::observe_changes({});

    Cache reopened{scratch / "cache", kNoGraces};
    deduplicate_all(reopened);
    reopened.collect();
    ASSERT_THAT(verify_cache(reopened, false).damage, testing::IsEmpty());
    ASSERT_TRUE(!acknowledged || holds_image(reopened, *acknowledged));
    if (changes <= failing) break;
  }
}

/// Pushes, deduplicates and collects side by side until it is killed. Each image has a tag of its own, and "+" on the
/// pipe acknowledges the next one. Only the last two keep their tags.
[[noreturn]] void work(const Path& folder, const std::vector<Image>& images, std::size_t next, const Fd& pipe) {
  Cache cache{folder, {.use = std::chrono::milliseconds{100}}};
  const std::jthread upkeep{[&] {
    for (;; cache.collect()) deduplicate_all(cache);
  }};
  for (;; sleep_for(std::chrono::milliseconds{20})) {
    try {
      store_image(cache, images[next % images.size()], std::to_string(next));
    } catch (const Error&) {
      continue;  // On a slow machine, a layer's grace can end before its manifest comes.
    }
    write_all(pipe, "the pipe", "+");
    if (++next > 2) cache.remove_tag("app", std::to_string(next - 3));
  }
}

/// `HEADROOM_KILLS=1000` makes a long trial of it.
TEST(CacheFaults, NoKillLosesAnAcknowledgedImage) {
  const std::vector<Image> images = rebuilds(24);
  const Scratch scratch;
  LayerGenerator dice{1};
  std::size_t acknowledged = 0;
  const int kills = std::stoi(environment("HEADROOM_KILLS").value_or("25"));
  for (int kill = 0; kill < kills || acknowledged < 5; ++kill) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    const Fd from_child{ends[0]};
    const pid_t child = ::fork();
    ASSERT_GE(child, 0);
    if (child == 0) work(scratch / "cache", images, acknowledged, Fd{ends[1]});
    ::close(ends[1]);
    sleep_for(std::chrono::microseconds{dice.below(200'000)});
    ::kill(child, SIGKILL);
    int status = 0;
    ::waitpid(child, &status, 0);
    ASSERT_EQ(WTERMSIG(status), SIGKILL);
    acknowledged += read_all(from_child, "the pipe").size();

    Cache cache{scratch / "cache"};
    ASSERT_THAT(verify_cache(cache, false).damage, testing::IsEmpty()) << "after kill " << kill;
    for (std::size_t i = excess(acknowledged, 2); i < acknowledged; ++i) {
      ASSERT_TRUE(cache.manifest("app", std::to_string(i), Reading::brief)) << "after kill " << kill;
      ASSERT_TRUE(holds_image(cache, images[i % images.size()])) << "after kill " << kill;
    }
  }
  RecordProperty("acknowledged", static_cast<int>(acknowledged));
}

}  // namespace
}  // namespace headroom::test
