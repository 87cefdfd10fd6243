#include "core/expand/plan.h"

#include <gmock/gmock.h>

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

/// Docker has 4 GiB on the first disk.
ExpandFacts two_disks(Bytes first = gib(40), Bytes second = gib(60)) {
  return {.roots = {{"/var/lib/docker", "a", gib(4), first}},
          .disks = {{"a", "/", gib(100), first}, {"b", "/mnt", gib(100), second}}};
}

TEST(ExpandPlan, EachDiskKeepsATenthOfItsRoomOrWhatWasAsked) {
  const ExpandPlan plan = plan_expansion(two_disks(), {});
  EXPECT_THAT(plan.parts, ElementsAre(FieldsAre("/", gib(36)), FieldsAre("/mnt", gib(54))));
  EXPECT_EQ(plan.room_before, gib(40));
  EXPECT_GT(plan.room, gib(87));
  EXPECT_LT(plan.room, gib(90));
  EXPECT_THAT(plan_expansion(two_disks(), parse_size("25%")).parts,
              ElementsAre(FieldsAre("/", gib(15)), FieldsAre("/mnt", gib(35))));
  EXPECT_THAT(plan_expansion(two_disks(), parse_size("50GiB")).parts, ElementsAre(FieldsAre("/mnt", gib(10))));
  EXPECT_LT(plan_expansion(two_disks(), parse_size("0")).parts.at(0).size, gib(40));
}

TEST(ExpandPlan, TheCopyMustFitWhileTheOriginalIsStillThere) {
  const ExpandPlan plan = plan_expansion(two_disks(gib(1), gib(3)), {});
  ASSERT_TRUE(plan.refusal);
  EXPECT_THAT(plan.refusal->what(), HasSubstr("4.0 GiB to copy"));
  EXPECT_EQ(plan.room, plan.room_before);
}

TEST(ExpandPlan, WithoutBtrfsTheRootsMoveOnlyToADiskWithMoreRoom) {
  ExpandFacts facts = two_disks();
  facts.without_btrfs = "the kernel has no btrfs";
  facts.roots.push_back({"/mnt/containerd", "b", gib(2), gib(60)});
  const ExpandPlan plan = plan_expansion(facts, {});
  EXPECT_EQ(plan.method, ExpandPlan::Method::move);
  EXPECT_THAT(plan.roots, ElementsAre("/var/lib/docker"));
  EXPECT_THAT(plan.parts, ElementsAre(FieldsAre("/mnt", gib(60))));
  EXPECT_EQ(plan.room, gib(56));

  facts = two_disks(gib(40), gib(43));
  facts.without_btrfs = "the kernel has no btrfs";
  EXPECT_THAT(plan_expansion(facts, {}).refusal.value().what(), HasSubstr("the kernel has no btrfs"));
}

TEST(ExpandPlan, APoolTakesWhatHasComeFreeAndNeverShrinks) {
  const ExpandFacts facts{.roots = {{"/var/lib/docker", "pool", {}, gib(80)}},
                          .disks = {{"a", "/", gib(100), gib(14), gib(36)}, {"b", "/mnt", gib(100), gib(1), gib(54)}},
                          .expanded = true};
  const ExpandPlan plan = plan_expansion(facts, {});
  EXPECT_THAT(plan.parts, ElementsAre(FieldsAre("/", gib(45)), FieldsAre("/mnt", gib(54))));
  EXPECT_EQ(plan.room, gib(89));
}

}  // namespace
}  // namespace headroom::test
