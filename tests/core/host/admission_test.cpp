#include <gmock/gmock.h>

#include <future>

#include "core/host/job_context.h"
#include "core/jobs/ci.h"
#include "core/jobs/container_jobs.h"
#include "core/jobs/leases.h"
#include "core/jobs/ownership.h"
#include "core/sources/docker/source.h"
#include "tests/support/lab.h"

namespace headroom::test {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;

constexpr uid_t kAnn = 61001;
constexpr uid_t kBob = 61002;

class JobsOfSeveralUsers : public testing::Test {
 protected:
  /// Each call is another runner's job.
  Admission start(uid_t user, JobStart job) {
    job.runner = std::to_string(++runners_);
    job.workspace = state.path();
    job.process = ::getpid();
    return admit(context, job, {user, ::getpid()}, {});
  }

  static Bytes need_of(const Admission& admission) { return admission.lease.value().total(&JobDisk::need).bytes; }

  Scratch state;
  Path mount = MountTable::own().holding(real_path(state.path())).point;
  Config config{.discover = false, .jobs = {.max_need = {.absolute = mib(10).count}}};
  /// It never scans, or what others write to this disk meanwhile would shrink the reservations.
  JobContext context{config, state.path(), [](const std::stop_token&, const auto& /*action*/) {}};
  Ledger ledger = Ledger::in(context.state_folder);

 private:
  std::atomic<int> runners_ = 0;
};

TEST_F(JobsOfSeveralUsers, OneUsersReservationsTogetherStayWithinMaxNeed) {
  EXPECT_EQ(need_of(start(kAnn, {.need = "6MiB"})), mib(6));
  const Admission refused = start(kAnn, {.need = "6MiB"});
  EXPECT_FALSE(refused.lease);
  EXPECT_THAT(refused.shortages, Contains(HasSubstr("jobs.max_need")));

  EXPECT_EQ(need_of(start(kAnn, {.planned = {{mount, {gib(1 << 20)}}}})), mib(4));
  EXPECT_EQ(need_of(start(kAnn, {.planned = {{mount, {gib(1 << 20)}}}})), Bytes{});
  EXPECT_EQ(need_of(start(kBob, {.need = "6MiB"})), mib(6));
  EXPECT_EQ(need_of(start(0, {.need = "20MiB"})), mib(20));
}

TEST_F(JobsOfSeveralUsers, JobThatWaitsForItsUsersOtherJobKeepsNobodyElseWaiting) {
  const std::int64_t first = start(kAnn, {.need = "6MiB"}).lease.value().id;
  auto second = std::async(std::launch::async, [&] { return start(kAnn, {.need = "6MiB", .wait = 1min}); });
  ASSERT_TRUE(eventually([&] { return ledger.open_leases().size() == 2; }));
  EXPECT_THAT(start(kBob, {.need = "6MiB"}).shortages, testing::IsEmpty());

  complete(context, {.lease = first}, {kAnn}, {});
  EXPECT_EQ(need_of(second.get()), mib(6));
}

TEST_F(JobsOfSeveralUsers, AnotherUsersRunsUnderTheSameNameNeitherRaiseNorHideAnEstimate) {
  const auto record = [&](uid_t user, Bytes peak) {
    const TimePoint now = wall_time();
    const Lease run{
        .job = "build", .user = user, .admitted = now, .ended = now, .disks = {{.mount = mount, .peak = {peak}}}};
    ledger.close_lease(ledger.update_leases([&](std::vector<Lease>& leases) { leases.push_back(run); }).back());
  };
  record(kAnn, mib(1));
  for (int run = 0; run < 12; ++run) record(kBob, mib(8));
  EXPECT_EQ(need_of(start(kAnn, {.job = "build"})), mib(1).scaled(1.15));
  EXPECT_EQ(start(0, {.job = "build"}).basis, "default");
}

TEST_F(JobsOfSeveralUsers, AGuessComesFromTheHostsOtherJobsAndNeverKeepsAKnownNeedWaiting) {
  const TimePoint now = wall_time();
  const Lease run{.job = "other", .admitted = now, .ended = now, .disks = {{.mount = mount, .peak = {gib(1 << 20)}}}};
  ledger.close_lease(ledger.update_leases([&](std::vector<Lease>& leases) { leases.push_back(run); }).back());

  const Admission first = start(0, {.job = "first", .wait = 1min});
  EXPECT_EQ(need_of(first), gib(1 << 20).scaled(1.15));
  EXPECT_THAT(first.shortages, testing::IsEmpty());
  auto second = std::async(std::launch::async, [&] { return start(0, {.job = "second", .wait = 1min}); });
  ASSERT_TRUE(eventually([&] { return ledger.open_leases().size() == 2; }));
  EXPECT_THAT(start(0, {.need = "1MiB"}).shortages, testing::IsEmpty());
  EXPECT_FALSE(ledger.open_leases().at(1).admitted);
  complete(context, {.lease = first.lease.value().id}, {}, {});
  EXPECT_THAT(second.get().shortages, testing::IsEmpty());
}

TEST_F(JobsOfSeveralUsers, OnlyOneWhoCanUseTheEngineIsBelievedToHaveBuiltAnImage) {
  const Path socket = put(state / "engine.sock", "");
  start(kAnn, {.claims = {{"only:copy"}, {"only:copy"}}, .builds = true});
  const Item image{.kind = ItemKind::image, .id = "id", .names = {"only:copy"}, .arrived = wall_time()};
  const Inventory inventory{.sources = {{&kDockerKind, "unix://" + socket.native()}}, .items = {{image}}};
  Host host{config, state.path()};
  observe_jobs(host, inventory);
  EXPECT_THAT(ledger.built_images(), testing::IsEmpty());

  fs::permissions(socket, fs::perms::others_write, fs::perm_options::add);
  observe_jobs(host, inventory);
  EXPECT_THAT(ledger.built_images(), testing::ElementsAre("id"));
}

TEST(Leases, WhatOneJobHasReleasedStaysForAnotherThatNamesIt) {
  const TimePoint now{1000h};
  const Claims naming{{"app:1"}};
  const Lease job{.id = 1, .admitted = now - 1h, .claims = naming};
  const Lease part{.id = 2, .parent = 1, .admitted = now - 2min, .ended = now, .claims = naming, .released = true};
  const Item image{.kind = ItemKind::image, .names = {"app:1"}, .last_used = now - 1min, .arrived = now - 1min};
  const auto is_held = [&](const std::vector<Lease>& leases) {
    return find_holds({.time = now, .sources = {{}}, .items = {{image}}}, {10min, {}, {"*"}, {}, leases})[0]
        .has_value();
  };
  EXPECT_FALSE(is_held({job, part}));
  EXPECT_TRUE(is_held({job, part, {.id = 3, .claims = naming}}));
}

TEST(Leases, HoldAWorkspaceThatTheRunnerReachesThroughASymlink) {
  const Scratch scratch;
  const Path real = fs::canonical(put(scratch / "disk/work/app/file", "").parent_path());
  fs::create_directory_symlink(scratch / "disk/work", scratch / "builds");
  const JobIdentity job = identify_job([&](const char* name) -> std::optional<std::string> {
    if (!std::string_view{name}.starts_with("BUILDKITE")) return std::nullopt;
    return scratch / "builds/app";
  });
  EXPECT_TRUE(is_claimed({.kind = ItemKind::directory, .id = real}, {.workspace = job.workspace}));
}

TEST_F(JobsOfSeveralUsers, JobInAContainerOutlastsAnEngineThatDoesNotAnswer) {
  Inventory inventory{.time = wall_time(), .sources = {{.kind = &kDockerKind}}};
  Inventory::SourceFacts& engine = inventory.sources.front();
  ContainerFacts& container = engine.containers.emplace_back();
  container.labels["com.gitlab.gitlab-runner.job.id"] = "7";
  container.running = true;
  const auto is_open_after_a_scan = [&] {
    inventory.started = inventory.time += 1min;
    follow_container_jobs(ledger, config, inventory, {});
    return std::ranges::any_of(ledger.open_leases(), &Lease::running);
  };
  ASSERT_TRUE(is_open_after_a_scan());
  engine.containers.clear();
  engine.problem = "it does not answer";
  EXPECT_TRUE(is_open_after_a_scan());
  engine.problem.reset();
  EXPECT_FALSE(is_open_after_a_scan());
}

}  // namespace
}  // namespace headroom::test
