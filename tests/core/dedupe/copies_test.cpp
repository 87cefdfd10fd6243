#include "core/dedupe/copies.h"

#include <gmock/gmock.h>

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Step = SharingPlan::Step;

Copy copy_in(std::uint32_t layer, std::uint64_t storage, std::uint64_t content = 7, Bytes size = {5000}) {
  return {content, size, storage, {layer, 0}};
}

Step step(std::uint32_t copy, std::uint32_t keeper) { return {{copy, 0}, {keeper, 0}}; }

TEST(SharingPlan, KeepsTheCommonestStorageAndFreesEachOtherOnceInWholeBlocks) {
  const SharingPlan plan =
      plan_sharing({copy_in(0, 1), copy_in(1, 2), copy_in(2, 2), copy_in(3, 3), copy_in(4, 3), copy_in(5, 3)}, kib(4));
  EXPECT_THAT(plan.steps, ElementsAre(step(0, 3), step(1, 3), step(2, 3)));
  EXPECT_EQ(plan.freed, kib(16));
}

TEST(SharingPlan, LeavesFilesThatDifferOrAlreadyShare) {
  const SharingPlan plan =
      plan_sharing({copy_in(0, 1), copy_in(1, 1), copy_in(2, 2, 8), copy_in(3, 3, 7, kib(8))}, kib(4));
  EXPECT_THAT(plan.steps, IsEmpty());
  EXPECT_EQ(plan.freed, Bytes{});
}

TEST(SharingPlan, SettledFileIsAlwaysTheKeeper) {
  const SharingPlan plan = plan_sharing({copy_in(0, 5), copy_in(1, 5), copy_in(2, Copy::kSettled)}, kib(4));
  EXPECT_THAT(plan.steps, ElementsAre(step(0, 2), step(1, 2)));
}

TEST(SharedStorage, IsTheSameHoweverTheBlocksAreReportedAndAbsentForAPart) {
  const auto storage = [](std::vector<SharedRange> ranges) {
    return shared_storage({.size = {12000}, .shared = std::move(ranges)});
  };
  const auto whole = storage({{.start = 8192, .length = kib(12)}});
  ASSERT_TRUE(whole);
  EXPECT_EQ(storage({{.start = 8192, .length = kib(4)}, {.start = 12288, .length = kib(8)}}), whole);
  EXPECT_NE(storage({{.start = 8192, .length = kib(4)}, {.start = 65536, .length = kib(8)}}), whole);
  EXPECT_FALSE(storage({{.start = 8192, .length = kib(8)}}));
}

}  // namespace
}  // namespace headroom::test
