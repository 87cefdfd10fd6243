#include <gmock/gmock.h>

#include "base/error.h"
#include "core/action/job_history.h"
#include "core/action/next_step.h"

namespace headroom {
namespace {

using enum RoomStep::Kind;

RoomFacts two_disks(std::optional<Bytes> need) {
  return {.need = need,
          .available = gib(42),
          .with_all_disks = gib(95),
          .with_spare_disks = gib(58),
          .compresses = true,
          .may_remove_toolchains = true,
          .on_toolchains_disk = true};
}

RoomFacts one_disk(std::optional<Bytes> need) {
  RoomFacts facts = two_disks(need);
  facts.with_all_disks = gib(37);
  facts.with_spare_disks.reset();
  return facts;
}

TEST(NextStep, IsNothingThenTheSpareDiskThenAllDisksThenToolchains) {
  EXPECT_EQ(next_step(two_disks(gib(42))).kind, nothing);
  EXPECT_EQ(next_step(two_disks(gib(43))).kind, expand_to_spare_disks);
  EXPECT_EQ(next_step(two_disks(gib(60))).kind, expand_to_all_disks);
  const RoomStep step = next_step(two_disks(gib(105)));
  EXPECT_EQ(step.kind, remove_toolchains);
  EXPECT_THAT(step.to_free, testing::AllOf(testing::Gt(gib(11)), testing::Lt(gib(13))));
}

TEST(NextStep, OnOneDiskCompressionIsTheLastResort) {
  RoomFacts facts = one_disk(gib(50));
  EXPECT_EQ(next_step(facts).to_free, gib(8));
  facts.may_remove_toolchains = false;
  EXPECT_EQ(next_step(facts).kind, expand_to_all_disks);
  facts.compresses = false;
  EXPECT_EQ(next_step(facts).kind, nothing);
}

TEST(NextStep, AnUnknownNeedTakesOnlyASpareDiskThatIsLarger) {
  EXPECT_EQ(next_step(one_disk({})).kind, nothing);
  RoomFacts facts = two_disks({});
  EXPECT_EQ(next_step(facts).kind, expand_to_spare_disks);
  facts.available = gib(60);
  EXPECT_EQ(next_step(facts).kind, nothing);
}

TEST(NextStep, ToolchainsStayWhereTheirRoomCannotReachTheJob) {
  EXPECT_EQ(next_step({.need = gib(50), .available = gib(10), .may_remove_toolchains = true}).kind, nothing);
}

Lease run_of(Bytes peak, bool filled = false) { return {.disks = {{.peak = {peak}, .filled = filled}}}; }

double need_in_gib(const JobHistory& history) {
  return JobHistory::parse(history.text(), "a history").need().value().real() / gib(1).real();
}

TEST(JobHistory, NeedsTheLargestOfTheLastTenPeaksAndMoreAfterAFullDisk) {
  JobHistory history;
  EXPECT_FALSE(history.need());
  history.add(run_of(gib(40), true), {}, false);
  for (int run = 1; run < 10; ++run) history.add(run_of(gib(20)), {}, false);
  EXPECT_NEAR(need_in_gib(history), 60, 0.01);
  history.add(run_of(gib(10)), {}, false);
  EXPECT_NEAR(need_in_gib(history), 23, 0.01);
}

TEST(JobHistory, ACompressedPeakDoesNotTalkTheNextRunOutOfItsRoom) {
  JobHistory history;
  history.add(run_of(gib(30)), gib(60), true);
  EXPECT_NEAR(need_in_gib(history), 60, 0.01);
  EXPECT_THAT(history.records_before({}, false), testing::IsEmpty());
  EXPECT_THAT(history.records_before({}, true), testing::SizeIs(1));
}

TEST(JobHistory, KnowsAJobThatUsesNoEngine) {
  JobHistory history;
  EXPECT_FALSE(history.is_without_engine());
  history.add(run_of(gib(1)), {}, false);
  EXPECT_TRUE(history.is_without_engine());
  history.add({.claims = {.images = {"debian:12"}}}, {}, false);
  EXPECT_FALSE(history.is_without_engine());
}

TEST(JobHistory, OtherTextIsRefused) {
  for (const char* text : {"", "[]", "{}", R"({"version": 2})", R"({"version": 1, "runs": [{"peak": -1}]})"})
    EXPECT_THROW(JobHistory::parse(text, "a history"), Error) << text;
}

}  // namespace
}  // namespace headroom
