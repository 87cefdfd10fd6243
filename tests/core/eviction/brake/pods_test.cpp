#include "core/eviction/brake/pods.h"

#include <gmock/gmock.h>

#include <random>

#include "core/eviction/brake/node_room.h"
#include "core/kubernetes/pod_cgroups.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

const std::string kJob = "11111111-2222-3333-4444-555555555555";
const std::string kOther = "aaaaaaaa-2222-3333-4444-555555555555";
const std::string kContainer(64, 'c');

std::shared_ptr<NodePods> two_pods() {
  auto pods = std::make_shared<NodePods>();
  pods->by_uid[kJob] = {.uid = kJob,
                        .name_space = "ci",
                        .name = "job",
                        .annotations = {{"job.runner.gitlab.com/id", "1"}},
                        .containers = {{.id = kContainer}}};
  pods->by_uid[kOther] = {.uid = kOther, .name_space = "ci", .name = "database"};
  return pods;
}

TEST(PodCgroups, EachDriversNamesAreKnownAndTheOutermostCounts) {
  const std::shared_ptr<NodePods> pods = two_pods();
  const auto name_at = [&](const std::string& cgroup) {
    const Pod* const pod = pod_of_cgroup(cgroup, *pods);
    return pod == nullptr ? "" : pod->name;
  };
  const std::string slice = "kubepods-burstable-pod11111111_2222_3333_4444_555555555555.slice";
  EXPECT_EQ(name_at("/kubepods/besteffort/pod" + kJob + "/" + kContainer + "/docker/buildkit/x"), "job");
  EXPECT_EQ(name_at("/kubepods.slice/kubepods-burstable.slice/" + slice + "/cri-containerd-1.scope"), "job");
  EXPECT_EQ(name_at("/system.slice/containerd.service/" + slice + ":cri-containerd:1"), "job");
  EXPECT_EQ(name_at("/docker/" + std::string(64, 'd') + "/kubepods/pod" + kJob), "job");  // A node in a container.
  EXPECT_EQ(name_at("/k8s.io/" + kContainer), "job");
  EXPECT_EQ(name_at("/kubepods/pod" + kOther + "/1/kubepods/pod" + kJob + "/" + kContainer), "database");
  EXPECT_EQ(name_at("/kubepods/podbbbbbbbb-2222-3333-4444-555555555555/pod" + kJob), "");
  EXPECT_EQ(name_at("/user.slice/pod" + kJob), "");
}

class PodsAsWriters : public testing::Test {
 protected:
  /// The pod that a process is paused with, whose ancestors have these cgroups, the oldest first.
  std::string writer_of(const std::vector<std::string>& cgroups) {
    counters_.all().clear();
    pid_t pid = 0;
    for (const std::string& cgroup : cgroups) {
      WriteCounters::Process& process = counters_.all()[pid + 1];
      process.parent = pid++;
      process.id = {pid};
      process.cgroup = cgroup;
    }
    const PodWriters::Place place = writers.place_of(counters_.all()[pid], counters_);
    return place.job != nullptr ? place.job->name : place.in_pod ? "none" : "the host's";
  }

  bool is_exempt(const std::function<void(Pod&)>& change) {
    const std::shared_ptr<NodePods> pods = two_pods();
    change(pods->by_uid[kJob]);
    writers.set(pods, {}, "disk");
    Census census;
    const std::string key = writers.enter(pods->by_uid[kJob], census);
    writers.follow(census, {{.id = 7, .run = "pod/" + kJob}}, [](const std::string&) { return false; });
    EXPECT_EQ(census.writers[key].job, 7);
    return census.writers[key].exempt;
  }

  PodWriters writers;

 private:
  Freezer freezer_;
  WriteCounters counters_{freezer_};
};

TEST_F(PodsAsWriters, OnlyAJobsPodIsOneWithAllThatItHasStarted) {
  writers.set(two_pods(), {}, "disk");
  EXPECT_EQ(writer_of({"/", "/kubepods/pod" + kJob}), "job");
  EXPECT_EQ(writer_of({"/", "/kubepods/pod" + kJob, "/docker/buildkit/step"}), "job");
  EXPECT_EQ(writer_of({"/", "/kubepods/pod" + kOther, "/docker/buildkit/step"}), "none");
  EXPECT_EQ(writer_of({"/", "/kubepods/pod" + kJob, "/kubepods/pod" + kOther}), "none");
  EXPECT_EQ(writer_of({"/", "/kubepods/podbbbbbbbb-2222-3333-4444-555555555555"}), "none");
  EXPECT_EQ(writer_of({"/", "/docker/buildkit/step"}), "the host's");
  writers.set(two_pods(), {.job_namespaces = {"runners-*"}}, "disk");
  EXPECT_EQ(writer_of({"/", "/kubepods/pod" + kJob}), "none");
}

TEST_F(PodsAsWriters, OneThatIsEndingHasOptedOutOrHasAHastyProbeIsExempt) {
  EXPECT_FALSE(is_exempt([](Pod& pod) { pod.liveness = 21s; }));
  EXPECT_TRUE(is_exempt([](Pod& pod) { pod.liveness = 3s; }));
  EXPECT_TRUE(is_exempt([](Pod& pod) { pod.deleting = true; }));
  EXPECT_TRUE(is_exempt([](Pod& pod) { pod.labels["headroom.brake"] = "false"; }));
}

Pod probed(int period, int timeout, int threshold) {
  const Json probe =
      Json::object({{"periodSeconds", period}, {"timeoutSeconds", timeout}, {"failureThreshold", threshold}});
  return pod_from(Json::object(
      {{"spec", Json::object({{"containers", Json::array({Json::object({{"livenessProbe", probe}})})}})}}));
}

TEST(ProbeBudget, TheUsualProbeAllowsEighteenSecondsAndThenARest) {
  const Pod pod = probed(10, 1, 3);
  ProbeBudget budget;
  Duration now{};
  while (!budget.is_spent(pod, true, now)) now += 50ms;
  EXPECT_EQ(now, 18s);
  while (budget.is_spent(pod, false, now)) now += 50ms;
  EXPECT_EQ(now, 29s);
  EXPECT_FALSE(ProbeBudget{}.is_spent({}, true, 1h));
}

TEST(ProbeBudget, BriefPausesCountOnlyIfThePodHardlyRunsBetweenThem) {
  const auto is_ever_spent = [](int looks_between) {
    ProbeBudget budget;
    bool spent = false;
    for (int look = 0; look < 1000 && !spent; ++look)
      spent = budget.is_spent(probed(10, 1, 3), look % (4 + looks_between) < 4, look * 100ms);
    return spent;
  };
  EXPECT_TRUE(is_ever_spent(1));
  EXPECT_FALSE(is_ever_spent(10));
}

/// The brake wants pauses and gaps of any length. A probe fails if the pod stands still for all of its timeout.
TEST(ProbeBudget, NoPatternOfPausesFailsEnoughProbesInARow) {
  constexpr int kLooksInASecond = 10;
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  const auto up_to = [&](int most) { return std::uniform_int_distribution{1, most}(random); };
  int failed_probes = 0;
  for (int round = 0; round < 300; ++round) {
    const int period = up_to(10);
    const int timeout = up_to(period);
    const int threshold = up_to(4);
    const Pod pod = probed(period, timeout, threshold);
    ProbeBudget budget;
    bool wanted = false;
    int still_for = 0;
    int in_a_row = 0;
    for (int look = 0, change = 0; look < 3000; ++look) {
      if (look == change) std::tie(wanted, change) = std::pair{!wanted, look + up_to(up_to(wanted ? 60 : 400))};
      still_for = !budget.is_spent(pod, still_for > 0, look * 100ms) && wanted ? still_for + 1 : 0;
      if (look % (period * kLooksInASecond) != 0) continue;
      in_a_row = still_for >= timeout * kLooksInASecond ? in_a_row + 1 : 0;
      failed_probes += in_a_row > 0 ? 1 : 0;
      ASSERT_LT(in_a_row, threshold) << "period " << period << ", timeout " << timeout;
    }
  }
  EXPECT_GT(failed_probes, 1000);
}

const Filesystem kDisk{.mount = "/", .size = {gib(100), 1'000'000}, .available = {gib(10), 500'000}};

Lease pod_that_took(Bytes peak, Duration ago) {
  return {.run = "pod/1", .ended = TimePoint{48h} - ago, .disks = {{.mount = "/", .peak = {peak}}}};
}

TEST(NodeRoom, TheUsualJobIsTheMedianOfTheLastDaysPods) {
  const auto usual = [](const std::vector<Lease>& past, const Config& config = {}) {
    return usual_need(past, kDisk, config, false, TimePoint{48h}).bytes - gib(1);  // That is the brake's line.
  };
  EXPECT_EQ(usual({}), Bytes{});
  EXPECT_EQ(usual({}, {.jobs = {.need = Amount{gib(3).count}}}), gib(3));
  EXPECT_EQ(usual({pod_that_took(gib(40), 1h), pod_that_took(gib(2), 1h), pod_that_took(gib(1), 1h)}),
            gib(2).scaled(1.15));
  EXPECT_EQ(usual({pod_that_took({}, 1h), pod_that_took({}, 1h), pod_that_took(gib(2), 1h)}), gib(2).scaled(1.15));
  EXPECT_EQ(usual({pod_that_took(gib(40), 25h)}), Bytes{});
  EXPECT_EQ(usual({pod_that_took(gib(95), 1h)}), gib(50));
}

TEST(NodeRoom, NoJobKeepsAnIdleNodeTaintedUnlessItsRoomHasGone) {
  const auto stays_tainted = [](const Lease& last, Bytes available) {
    NodeRoom room{kDisk, {}, {}, {gib(100)}};
    RoomVerdict verdict;
    EXPECT_TRUE(verdict.judge({room}, 0s));
    room.filesystem.available.bytes = available;
    room.needed = usual_need({last}, kDisk, {}, true, TimePoint{48h});
    return verdict.judge({room}, 1min).has_value();
  };
  Lease job = pod_that_took(gib(33), 1h);
  EXPECT_FALSE(stays_tainted(job, gib(33)));
  EXPECT_TRUE(stays_tainted(job, gib(20)));
  job.disks.front().filled = true;
  EXPECT_FALSE(stays_tainted(job, gib(20)));
  EXPECT_TRUE(stays_tainted(job, mib(500)));
}

TEST(NodeRoom, WhatCanBePrunedCountsAndWhatIsReservedDoesNot) {
  const auto judge = [](const NodeRoom& room) { return RoomVerdict{}.judge({room}, {}).value_or("room"); };
  EXPECT_EQ(judge({kDisk, {}, {}, {gib(12)}}), "/ can spare 10.0 GiB, and the usual job needs 12.0 GiB");
  EXPECT_EQ(judge({kDisk, {gib(3)}, {}, {gib(12)}}), "room");
  EXPECT_THAT(judge({kDisk, {gib(3)}, {gib(2)}, {gib(12)}}), HasSubstr("11.0 GiB"));
  EXPECT_THAT(judge({kDisk, {}, {}, {gib(1), 600'000}}), HasSubstr("inodes"));
  NodeRoom overdrawn{kDisk, {gib(3)}, {}, {gib(2)}};
  overdrawn.filesystem.available.bytes = {};
  overdrawn.filesystem.overdrawn = {gib(2)};
  EXPECT_THAT(judge(overdrawn), HasSubstr("spare 1.0 GiB"));
}

TEST(NodeRoom, TheVerdictDoesNotFlap) {
  RoomVerdict verdict;
  const auto is_short = [&](int needed, Duration now) {
    return verdict.judge({{kDisk, {}, {}, {gib(needed)}}}, now).has_value();
  };
  EXPECT_FALSE(is_short(5, 0s));
  EXPECT_FALSE(is_short(11, 500ms));
  EXPECT_TRUE(is_short(11, 1s));
  EXPECT_TRUE(is_short(9, 60s));
  EXPECT_TRUE(is_short(5, 64s));
  EXPECT_FALSE(is_short(5, 65s));
}

}  // namespace
}  // namespace headroom
