#include "core/kubernetes/taint.h"

#include <gmock/gmock.h>

#include "core/kubernetes/events.h"
#include "tests/support/fake_cluster.h"
#include "tests/support/lab.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Health = FakeCluster::Health;

constexpr const char* kNode = FakeCluster::kNodePath;
constexpr const char* kTainted =
    R"({"metadata": {"name": "node1"}, "spec": {"taints": [{"key": "headroom/no-room"}]}})";

class Taints : public testing::Test {
 protected:
  bool is_tainted() { return has_taint(cluster.get(kNode)); }

  FakeCluster cluster;
  std::atomic<int> changes = 0;
  TaintKeeper keeper{cluster.api(), [this](const auto&) { ++changes; }};
};

TEST_F(Taints, OthersSurviveAlsoIfTheyAreSetBetweenTheReadAndThePatch) {
  const std::string gpu = R"({"key":"gpu","value":"a","effect":"NoExecute","timeAdded":"2026-01-01T00:00:00Z"})";
  cluster.set_before_patch(kNode, R"({"spec": {"taints": [)" + gpu + "]}}");
  EXPECT_TRUE(set_taint(cluster.api(), "node1", true));
  EXPECT_EQ(cluster.get(kNode)["spec"]["taints"].dump(),
            "[" + gpu + R"(,{"key":"headroom/no-room","effect":"NoSchedule"}])");
  EXPECT_FALSE(set_taint(cluster.api(), "node1", true));
  EXPECT_TRUE(set_taint(cluster.api(), "node1", false));
  EXPECT_EQ(cluster.get(kNode)["spec"]["taints"].dump(), "[" + gpu + "]");
  EXPECT_EQ(cluster.requests("PATCH *").size(), 3);
}

TEST_F(Taints, ThatOfAnEarlierAgentGoesOnceThereIsRoom) {
  cluster.set(kNode, kTainted);
  keeper.want(std::nullopt);
  EXPECT_TRUE(eventually([&] { return changes == 1; }));
  EXPECT_FALSE(is_tainted());
}

TEST_F(Taints, OneThatTheServerMissedIsSetWhenItIsBackAndGoesWithTheAgent) {
  cluster.set_health(Health::failing);
  keeper.want("full");
  ASSERT_TRUE(eventually([&] { return !cluster.requests("GET *").empty(); }));
  cluster.set_health(Health::well);
  EXPECT_TRUE(eventually([&] { return is_tainted(); }));
  keeper.leave(1min);
  EXPECT_FALSE(is_tainted());
}

TEST_F(Taints, AServerThatHangsHoldsUpNoCallerAndGetsTheLastWish) {
  cluster.set(kNode, kTainted);
  cluster.set_health(Health::hanging);
  keeper.want("full");
  ASSERT_TRUE(eventually([&] { return !cluster.requests("GET *").empty(); }));
  for (int i = 0; i < 100; ++i) keeper.want(i % 2 == 0 ? TaintKeeper::Shortage{"full"} : std::nullopt);
  cluster.set_health(Health::well);
  EXPECT_TRUE(eventually([&] { return !is_tainted(); }));
  EXPECT_EQ(cluster.requests("PATCH *").size(), 1);
}

TEST_F(Taints, AnAgentEndsAlthoughTheServerHangs) {
  cluster.set(kNode, kTainted);
  cluster.set_health(Health::hanging);
  keeper.want("full");
  keeper.leave(100ms);
  EXPECT_TRUE(is_tainted());
}

TEST_F(Taints, RetireDeletesTheAgentsAndClearsWhatADeadOneLeft) {
  const std::string agents = "/apis/apps/v1/namespaces/ci/daemonsets/headroom";
  cluster.set(agents, "{}");
  cluster.set(kNode, kTainted);
  cluster.set("/api/v1/nodes", std::string{R"({"items": [{"metadata": {"name": "node2"}}, )"} + kTainted + "]}");
  const Headroom headroom{cluster.table()};
  EXPECT_THAT(headroom.json({"retire", "ci/headroom"})["untainted"].strings(), ElementsAre("node1"));
  EXPECT_TRUE(cluster.get(agents).is_null());
  EXPECT_FALSE(is_tainted());
  EXPECT_EQ(headroom.run({"retire", "ci/headroom"}).exit_code, 0);

  EXPECT_THAT(headroom.run({"retire", "headroom"}).err, HasSubstr("NAMESPACE/NAME"));
  cluster.set_health(Health::failing);
  const ProcessResult failed = headroom.run({"retire", "ci/headroom"});
  EXPECT_EQ(failed.exit_code, 1);
  EXPECT_THAT(failed.err, HasSubstr("etcd is down"));
}

TEST(Events, AFloodOfOneReasonIsCutAndHidesNoOther) {
  FakeCluster cluster;
  cluster.set_health(Health::hanging);
  EventRecorder events{cluster.api()};
  const Pod pod{.uid = "1", .name_space = "ci", .name = "job"};
  for (int i = 0; i < 1000; ++i) events.record(EventRecorder::Type::normal, "Paused", "for a second", &pod);
  events.record(EventRecorder::Type::warning, "NoRoom", "full");
  cluster.set_health(Health::well);
  ASSERT_TRUE(eventually([&] { return !cluster.requests("POST /api/v1/namespaces/default/events").empty(); }));
  const std::vector<Json> of_pod = cluster.requests("POST /api/v1/namespaces/ci/events");
  ASSERT_EQ(of_pod.size(), EventRecorder::kBurst);
  EXPECT_EQ(of_pod.back()["involvedObject"]["uid"].string(), "1");
}

TEST(Events, AfterTheBurstOneIsAllowedInEachInterval) {
  RateLimit limit{5, 5min};
  int allowed = 0;
  for (Duration now{}; now < 1h; now += 1s) allowed += limit.allows(now) ? 1 : 0;
  EXPECT_EQ(allowed, 5 + 11);
}

}  // namespace
}  // namespace headroom::test
