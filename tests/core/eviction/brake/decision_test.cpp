#include "core/eviction/brake/decision.h"

#include <gmock/gmock.h>

namespace headroom {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Squeeze with(Bytes available, std::vector<Contender> contenders) {
  return {.available = {available}, .line = {mib(100)}, .contenders = std::move(contenders)};
}

TEST(Braking, BeginsAtTheLinePlusWhatExportsAndPullsWillWrite) {
  EXPECT_FALSE(decide(with(mib(100), {{"a"}})).short_of_room);
  EXPECT_THAT(decide(with(mib(99), {{"a"}})).paused, ElementsAre("a"));
  EXPECT_THAT(decide(with(mib(150), {{"a"}, {"b", mib(60)}})).paused, ElementsAre("a", "b"));
  EXPECT_FALSE(decide(with(mib(1), {})).short_of_room);

  Squeeze pull = with(mib(500), {});
  pull.foreseen = mib(450);
  EXPECT_TRUE(decide(pull).short_of_room);
}

TEST(Braking, WaitsForAMarginOnlyWhileAPruneMayBringIt) {
  Squeeze squeeze = with(mib(120), {{.key = "a", .paused = true}});
  EXPECT_THAT(decide(squeeze).paused, ElementsAre("a"));
  squeeze.pruned = true;
  EXPECT_THAT(decide(squeeze).paused, IsEmpty());
}

TEST(Braking, LetsTheOneNearestItsEndGoFirstOnceNothingIsLeftToPrune) {
  Squeeze squeeze = with(mib(250), {{"far", mib(100), mib(900), true}, {"near", mib(100), mib(10), true}});
  EXPECT_THAT(decide(squeeze).paused, ElementsAre("far", "near"));
  squeeze.pruned = true;
  const Braking braking = decide(squeeze);
  EXPECT_THAT(braking.paused, ElementsAre("far"));
  EXPECT_EQ(braking.let_go + braking.forgive, "");
}

TEST(Braking, RisksOneOnlyWhenNothingElseCanEndAndNeverASecond) {
  Squeeze squeeze = with(mib(50), {{"far", {}, mib(900), true}, {"near", {}, mib(10), true}});
  squeeze.pruned = squeeze.hopeful = true;
  EXPECT_THAT(decide(squeeze).paused, ElementsAre("far", "near"));
  squeeze.hopeful = false;
  EXPECT_EQ(decide(squeeze).let_go, "near");

  squeeze.contenders = {{"far", {}, mib(900), false, true}, {"near", {}, mib(10), true}};
  EXPECT_THAT(decide(squeeze).paused, ElementsAre("near"));
  EXPECT_EQ(decide(squeeze).let_go, "");
}

TEST(Braking, AnExportThatCannotBeProvidedForDoesNotCostAStepItsProtection) {
  Squeeze squeeze = with(mib(300), {{"a", gib(1), {}, true}});
  squeeze.pruned = true;
  EXPECT_EQ(decide(squeeze).forgive, "a");
  EXPECT_EQ(decide(squeeze).let_go, "");
}

TEST(Braking, TheLineGrowsWithTheDiskAndTheRateAndSparesATinyDisk) {
  const auto line = [](Bytes size, Bytes rate) { return brake_line({size}, {size.scaled(0.15)}, rate).bytes; };
  EXPECT_EQ(line(gib(4), {}), mib(150));
  EXPECT_EQ(line(mib(400), {}), mib(40));
  EXPECT_EQ(line(gib(1000), {}), gib(2));
  EXPECT_GT(line(gib(4), gib(5)), mib(400));
}

}  // namespace
}  // namespace headroom
