#include <gmock/gmock.h>

#include "core/reports/tiles.h"
#include "core/reports/trend.h"
#include "store/state/index.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

constexpr TimePoint kStart{500'000h};

TEST(Tiles, ShowSharedLayersOnceAndNameTheirHolders) {
  Sketch host;
  const std::size_t base = host.layer(mib(100));
  host.image("a", {base, host.layer(mib(30)), host.layer(mib(5))});
  host.image("b", {base, host.layer(mib(20))});
  const std::vector<Tile> tiles = draw_tiles(host, Usage{host}, find_holds(host, {.pins = {"b"}}));
  ASSERT_EQ(tiles.size(), 3U);
  EXPECT_EQ(tiles[0].form, Tile::Form::shared);
  EXPECT_EQ(tiles[0].size, mib(100));
  EXPECT_THAT(tiles[0].holders, ElementsAre(1, 2));
  EXPECT_EQ(tiles[1].size, mib(35));
  EXPECT_THAT(tiles[2].note, testing::HasSubstr("pinned"));
}

TEST(Tiles, StayFewAndAddUpHoweverManyItemsThereAre) {
  Sketch host;
  for (int i = 0; i < 1000; ++i) host.image(std::to_string(i), {host.layer(mib(1))});
  const std::vector<Tile> tiles = draw_tiles(host, Usage{host}, find_holds(host, {}));
  Bytes sum;
  for (const Tile& tile : tiles) sum += tile.size;
  EXPECT_EQ(sum, mib(1000));
  EXPECT_LT(tiles.size(), 200U);
}

TEST(Trend, LeavesOutWhatPrunesFreed) {
  const std::vector<DiskSample> samples{
      {kStart, "/", gib(10)}, {kStart + 1h, "/", gib(11)}, {kStart + 2h, "/", gib(3)}, {kStart + 3h, "/", gib(4)}};
  std::vector<PruneMark> prunes;
  for (const Duration later : {0s, 2s, 4s}) mark_removal(kStart + 90min + later, gib(3), prunes);
  ASSERT_EQ(prunes.size(), 1U);
  EXPECT_NEAR(to_seconds(find_trend(samples, prunes).value().time_to_fill(gib(5)).value()), 5 * 3600, 1);
  EXPECT_EQ(find_trend(samples, {}).value().time_to_fill(gib(5)), std::nullopt);
  EXPECT_FALSE(find_trend(std::span{samples}.first(1), {}).has_value());
}

TEST(Timeline, IsThinnedAsItAgesAndKeepsItsPeaks) {
  Index index{{}};
  TimePoint now = kStart;
  const TimePoint peak = kStart + 100 * 24h;
  for (; now < kStart + 200 * 24h; now += 30min) index.add_sample({now, "/", now == peak ? gib(9) : gib(1)});
  for (const TimePoint end = now + 2h; now < end; now += 2s) index.add_sample({now, "/", gib(2), {{"images", gib(1)}}});
  const std::vector<DiskSample> samples = index.timeline();
  EXPECT_LT(samples.size(), 1400U);
  EXPECT_NEAR(to_seconds(now - samples.front().time), to_seconds(180 * 24h), to_seconds(24h));
  EXPECT_EQ(std::ranges::max(samples, {}, &DiskSample::used).time, peak);
  EXPECT_GE(std::ranges::count_if(samples, [&](const DiskSample& sample) { return sample.time > now - 1h; }), 359);
  EXPECT_EQ(samples.back().owners.at("images"), gib(1));
}

}  // namespace
}  // namespace headroom::test
