#include "core/planner/placement/fleet.h"

#include <gmock/gmock.h>

#include "tests/support/planning.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

FleetHost host(const std::string& instance, std::vector<std::string> labels, Bytes room, const Platform& platform) {
  FleetHost made{.instance = instance, .runner = Runner::empty(instance, EngineKind::classic, {room, kUnlimited})};
  made.runner.labels = std::move(labels);
  made.runner.platform = platform;
  return made;
}

TEST(FleetPool, LabelsAreAsTheWorstHostThatHasThemAll) {
  std::vector fleet{host("a", {"linux"}, gib(50), kAmd64), host("b", {"big", "Linux"}, gib(20), kAmd64)};
  fleet[0].runner.emulates = {kArm64};
  fleet[1].runner.use_empty_builder(EngineKind::containerd);
  std::vector<std::string> warnings;
  const std::vector<Runner> pool = pool_of(fleet, warnings);
  ASSERT_EQ(pool.size(), 2U);
  EXPECT_EQ(pool[0].count, 1U);
  EXPECT_EQ(pool[1].name, "linux");
  EXPECT_EQ(pool[1].count, 2U);
  EXPECT_EQ(pool[1].disks.at(0).available.bytes, gib(20));
  EXPECT_EQ(pool[1].builder.kind, EngineKind::containerd);
  EXPECT_FALSE(pool[1].can_run(kArm64));
}

TEST(FleetPool, LabelsThatSelectSeveralPlatformsAreLeftOut) {
  std::vector<std::string> warnings;
  const std::vector<Runner> pool =
      pool_of({host("a", {"linux"}, gib(50), kAmd64), host("b", {"arm", "linux"}, gib(20), kArm64)}, warnings);
  EXPECT_THAT(pool, ElementsAre(testing::Field(&Runner::name, "arm,linux")));
  EXPECT_THAT(warnings, ElementsAre(HasSubstr("the labels linux are left out")));
}

TEST(FleetPool, AServerThatDoesNotAnswerIsNamedWithoutItsPassword) {
  const std::string address = free_address();
  const ProcessResult result = Headroom{}.run({"status", "--fleet", "http://me:secret@" + address});
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.err, AllOf(HasSubstr(address), Not(HasSubstr("secret"))));
}

}  // namespace
}  // namespace headroom::test
