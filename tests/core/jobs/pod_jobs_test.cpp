#include "core/jobs/pod_jobs.h"

#include <gmock/gmock.h>

#include "core/jobs/ownership.h"
#include "core/kubernetes/pod_watch.h"
#include "render/requests.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;

class PodJobs : public testing::Test {
 protected:
  Pod& add(const std::string& uid) {
    return pods.by_uid[uid] = {.uid = uid,
                               .annotations = {{"job.runner.gitlab.com/id", "1"},
                                               {"job.runner.gitlab.com/name", "test"},
                                               {"job.runner.gitlab.com/url", "https://git.invalid/acme/web/-/jobs/1"}}};
  }
  bool follow() { return follow_pod_jobs(ledger, config, pods, {scratch.path()}); }

  Scratch scratch;
  Ledger ledger{Path{}};
  Config config;
  NodePods pods{.listed = wall_time()};
};

TEST_F(PodJobs, APodHasALeaseUntilItEndsAndItsPeakIsTheNextOnesReservation) {
  add("a");
  pods.by_uid["database"] = {.uid = "database"};
  follow();
  EXPECT_FALSE(follow());
  ASSERT_EQ(ledger.open_leases().size(), 1);
  const Lease first = ledger.open_leases().front();
  EXPECT_EQ(first.job, "acme/web/test");
  EXPECT_EQ(first.project, "acme/web");

  pods.by_uid["a"].phase = Pod::Phase::failed;
  pods.by_uid["a"].containers = {{.exit_code = 137}, {.exit_code = 2}};
  EXPECT_TRUE(follow());
  EXPECT_THAT(ledger.open_leases(), testing::IsEmpty());
  Lease ended = ledger.find_lease(first.id).value();
  EXPECT_EQ(ended.exit_code, 2);
  ended.disks.at(0).peak.bytes = mib(100);
  ledger.close_lease(ended);

  add("b");
  follow();
  EXPECT_EQ(ledger.open_leases().at(0).disks.at(0).need.bytes, mib(100).scaled(1.15));
}

TEST_F(PodJobs, ALeaseOutlastsARestartWithoutTheApiServerButNotItsPod) {
  add("a");
  follow();
  pods = {};
  EXPECT_FALSE(follow());
  EXPECT_EQ(ledger.open_leases().size(), 1);
  pods.listed = wall_time();
  EXPECT_TRUE(follow());
  EXPECT_THAT(ledger.open_leases(), testing::IsEmpty());
}

TEST_F(PodJobs, ARunnerThatWaitsForItsJobHoldsNoImageOfOthers) {
  add("a");
  follow();
  const std::vector<Lease> leases = ledger.open_leases();
  EXPECT_THAT(owners_of(Item{.kind = ItemKind::image}, wall_time(), leases).leases, testing::IsEmpty());
  EXPECT_EQ(owners_of(ContainerFacts{.pod = "a"}, leases).leases.size(), 1);
}

TEST(StorageRequests, AProjectsIsItsLargestRecentPodWithAMargin) {
  const auto run = [](const std::string& project, const std::string& job, Bytes peak) {
    return Lease{
        .job = project + job, .run = "pod/1", .ended = wall_time(), .disks = {{.peak = {peak}}}, .project = project};
  };
  std::vector<Lease> jobs(10, run("acme/web", "test", mib(100)));
  jobs.push_back(run("acme/web", "test", gib(9)));
  jobs.push_back(run("acme/web", "image", mib(1000)));
  jobs.push_back(run("acme/api", "test", mib(1)));
  jobs.push_back(run("acme/hosted", "test", mib(1)));
  jobs.back().process = ProcessId{1};
  const Json report = Json::parse(with_requests(R"({"schema": 1})", storage_requests(jobs)), "the report");
  EXPECT_EQ(report["requests"].dump(),
            R"([{"project":"acme/api","pods":1,"peak":1048576,"ephemeral_storage":"10Mi"},)"
            R"({"project":"acme/web","pods":11,"peak":1048576000,"ephemeral_storage":"1160Mi"}])");
}

}  // namespace
}  // namespace headroom::test
