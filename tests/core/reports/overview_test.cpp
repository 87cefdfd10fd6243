#include <gmock/gmock.h>

#include "core/reports/benefit.h"
#include "core/reports/explanation.h"
#include "core/reports/tiles.h"
#include "core/reports/trend.h"
#include "store/state/index.h"
#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

constexpr TimePoint kStart{500'000h};

TEST(Tiles, NameASharedLayerForTheImageThatItCameFrom) {
  Sketch host;
  const std::size_t base = host.layer(mib(100));
  host.image("a", {base, host.layer(mib(30)), host.layer(mib(5))});
  host.image("b", {base, host.layer(mib(20))});
  const auto tiles = [&] { return draw_tiles(host, Usage{host}, find_holds(host, {.pins = {"b"}})).at(0).tiles; };
  EXPECT_THAT(tiles(),
              ElementsAre(FieldsAre(Tile::Form::shared, mib(100), "image", "base of b", HasSubstr("also in a")),
                          FieldsAre(Tile::Form::own, mib(35), "image", "a", "may be pruned"),
                          FieldsAre(Tile::Form::own, mib(20), "image", "b", HasSubstr("pinned"))));
  host.image("debian:12", {base});
  EXPECT_EQ(tiles().front().name, "debian:12");
}

TEST(Tiles, StayFewAndAddUpHoweverManyItemsAndProjectsThereAre) {
  Sketch host;
  for (int i = 0; i < 10'000; ++i) {
    host.image(std::to_string(i), {host.layer(mib(1))});
    if (i % 101 > 0) host.items.back().origin.projects = {std::to_string(i % 101)};
  }
  const std::vector<ProjectTiles> projects = draw_tiles(host, Usage{host}, find_holds(host, {}));
  ASSERT_EQ(projects.size(), 22U);
  EXPECT_EQ(projects[20].stands_for, 80U);
  Bytes all;
  for (const ProjectTiles& each : projects) {
    Bytes sum;
    for (const Tile& tile : each.tiles) sum += tile.size;
    EXPECT_EQ(sum, each.project.bytes);
    EXPECT_LE(each.tiles.size(), 61U);
    all += sum;
  }
  EXPECT_EQ(all, mib(10'000));
}

TEST(Order, IsKnownWhileAllItemsAreYoungAndHasTheOldOnesFirst) {
  Sketch host;
  host.image("often", {host.layer(mib(10))}, 1s).recent_uses = 50;
  host.image("once", {host.layer(mib(10))}, 5s);
  host.image("pinned", {host.layer(mib(10))}, 5s);
  const auto order = [&] {
    const Holds holds = find_holds(host, {10min, {"pinned"}});
    return host.names_in(order_of_going(host, Usage{host}, holds));
  };
  EXPECT_THAT(order(), ElementsAre("once", "often"));
  host.image("old", {host.layer(mib(10))}, 11min).recent_uses = 500;
  EXPECT_THAT(order(), ElementsAre("old", "once", "often"));
}

TEST(Benefit, CountsAJobWithItsCommandsOnce) {
  const Pause pause{.since = kStart, .length = 3s};
  const Benefit benefit = count_benefit(
      {{.id = 1, .asked = kStart, .admitted = kStart + 40s, .pruned_bytes = gib(1), .pauses = {pause}},
       {.id = 2, .parent = 1, .asked = kStart, .admitted = kStart, .pruned_bytes = gib(2), .pauses = {pause}},
       {.id = 3, .asked = kStart, .admitted = kStart + 20ms}});
  EXPECT_THAT(benefit, FieldsAre(2, 1, 40s, 1, 3s, 1, gib(3), testing::Eq(std::nullopt)));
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
