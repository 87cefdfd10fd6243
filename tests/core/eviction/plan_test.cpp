#include "core/eviction/plan.h"

#include <gmock/gmock.h>

#include "tests/support/inventories.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

TEST(PrunePlan, ShortageOfInodesIsNamedAndMetByInodesFreed) {
  Sketch host;
  host.image("large", {host.layer(gib(6), 300)}, 200h);
  host.image("tiny-files", {host.layer(gib(2), 400'000)}, 2h);
  host.image("small", {host.layer(mib(80), 900)}, 100h);

  const PrunePlan plan = host.plan({{{.inodes = 100'000}}});
  ASSERT_THAT(host.names_in(plan), ElementsAre("tiny-files"));
  EXPECT_THAT(plan.steps[0].reason, HasSubstr("/disk is short of inodes"));
  EXPECT_TRUE(plan.reaches_goal());
}

TEST(PrunePlan, SharedBaseCountsWithTheLastOfItsImages) {
  Sketch host;
  const std::size_t base = host.layer(gib(5));
  for (const char* name : {"a", "b", "c"}) host.image(name, {base, host.layer(mib(100))});

  const PrunePlan one = host.plan({{{mib(50)}}});
  ASSERT_EQ(one.steps.size(), 1U);
  EXPECT_EQ(total(one.freed).bytes, mib(100));

  const PrunePlan all = host.plan({{{gib(1)}}});
  ASSERT_EQ(all.steps.size(), 3U);
  EXPECT_EQ(all.steps[0].freed.bytes, mib(100));
  EXPECT_EQ(all.steps[1].freed.bytes, mib(100));
  EXPECT_EQ(all.steps[2].freed.bytes, gib(5) + mib(100));
}

TEST(PrunePlan, StaleGroupGoesBeforeAFreshImageThoughNoMemberFreesAnythingAlone) {
  Sketch host;
  const std::size_t base = host.layer(gib(2));
  for (const char* name : {"a", "b", "c"}) host.image(name, {base}, 900h);
  host.image("fresh", {host.layer(gib(2))}, 1h);
  EXPECT_THAT(host.removed_for(gib(1)), UnorderedElementsAre("a", "b", "c"));
}

TEST(PrunePlan, GoalOutOfReachStopsAtTheFallback) {
  Sketch host;
  host.image("old", {host.layer(gib(1))}, 90h);
  host.image("newer", {host.layer(gib(1))}, 2h);
  const PrunePlan plan = host.plan({.wanted = {{gib(3)}}, .fallback = {{mib(500)}}});
  EXPECT_THAT(host.names_in(plan), ElementsAre("old"));
  EXPECT_EQ(plan.missing[0].bytes, gib(2));
}

TEST(PrunePlan, MinAgeYieldsOnlyWhereOlderItemsDoNotMeetAnEmergency) {
  Sketch host;
  host.image("old favourite", {host.layer(gib(1))}, 11min).recent_uses = 500;
  host.image("young", {host.layer(gib(1))}, 5min);
  host.image("just pulled", {host.layer(gib(1))}, 5s);
  const auto removed = [&](Bytes urgent) {
    return host.names_in(host.plan({.wanted = {{gib(9)}}, .fallback = {{}}, .urgent = {{urgent}}}, {10min}));
  };
  EXPECT_THAT(removed({}), IsEmpty());
  EXPECT_THAT(removed(gib(1)), ElementsAre("old favourite"));
  EXPECT_THAT(removed(gib(3)), ElementsAre("old favourite", "young"));
}

}  // namespace
}  // namespace headroom::test
