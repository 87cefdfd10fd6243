#include "core/jobs/ownership.h"

#include <gmock/gmock.h>

#include "core/eviction/holds.h"
#include "core/jobs/ci.h"
#include "core/jobs/leases.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr TimePoint kNow{1000h};

Item item(ItemKind kind, Duration ago, Restore restore) {
  Item made{.kind = kind, .id = "id", .names = {"app:1"}, .last_used = kNow - ago, .restore = restore};
  made.arrived = made.last_used;
  return made;
}

std::optional<Hold::Kind> hold_on(const Item& held, const std::vector<Lease>& leases) {
  const Inventory inventory{.time = kNow, .sources = {{}}, .items = {{held}}};
  const Holds holds = find_holds(inventory, {10min, {}, {"*"}, {}, leases});
  return holds[0] ? std::optional{holds[0]->kind} : std::nullopt;
}

const Lease kLongJob{.id = 1, .admitted = kNow - 9h};

TEST(Leases, AnUnknownOwnersHoldLapsesOnlyForWhatARegistryCanRestore) {
  EXPECT_EQ(hold_on(item(ItemKind::image, 5min, Restore::pull), {kLongJob}), Hold::Kind::leased);
  EXPECT_EQ(hold_on(item(ItemKind::image, 1h, Restore::pull), {kLongJob}), std::nullopt);
  EXPECT_EQ(hold_on(item(ItemKind::image, 1h, Restore::never), {kLongJob}), Hold::Kind::leased);
  EXPECT_EQ(hold_on(item(ItemKind::image, 10h, Restore::never), {kLongJob}), std::nullopt);
}

TEST(Leases, WhatAJobNamedIsHeldByItAloneAndUntilItEnds) {
  Lease owner{.id = 2, .admitted = kNow - 2h, .claims = {{"app:1"}}};
  EXPECT_EQ(hold_on(item(ItemKind::image, 1h, Restore::pull), {kLongJob, owner}), Hold::Kind::leased);
  end_lease(owner, kNow - 30min);
  EXPECT_EQ(hold_on(item(ItemKind::image, 1h, Restore::never), {kLongJob, owner}), std::nullopt);
  EXPECT_EQ(hold_on(item(ItemKind::image, 20min, Restore::never), {kLongJob, owner}), Hold::Kind::leased);
}

TEST(Leases, AnotherJobsLaterUseDoesNotEndTheMakersHold) {
  Item record = item(ItemKind::build_cache, 1h, Restore::rebuild);
  record.arrived = kNow - 2h;
  const Lease maker{.id = 1, .admitted = kNow - 3h, .claims = {.builds = {{kNow - 121min, kNow - 119min}}}};
  const Lease later{
      .id = 2, .admitted = kNow - 61min, .ended = kNow - 59min, .claims = {.builds = {{kNow - 61min, kNow - 59min}}}};
  EXPECT_EQ(hold_on(record, {maker, later}), Hold::Kind::leased);
}

TEST(Leases, AJobReleasesOnlyWhatItAloneMade) {
  const Claims building{.builds = {{kNow - 20s, kNow - 1s}}};
  Lease job = kLongJob;
  job.claims = building;
  const Lease part{
      .id = 2, .parent = 1, .admitted = kNow - 20s, .ended = kNow - 1s, .claims = building, .released = true};
  const Lease other{.id = 3, .admitted = kNow - 1h, .ended = kNow, .claims = building};
  Item record = item(ItemKind::build_cache, 5s, Restore::rebuild);
  EXPECT_EQ(hold_on(record, {job}), Hold::Kind::leased);
  EXPECT_EQ(hold_on(record, {job, part}), std::nullopt);
  EXPECT_EQ(hold_on(record, {job, part, other}), Hold::Kind::leased);
  record.arrived = kNow - 1h;
  EXPECT_EQ(hold_on(record, {part}), Hold::Kind::young);
}

TEST(Leases, AReservationShrinksAsTheJobWritesAndHoldsItsCommands) {
  const auto lease = [](std::int64_t id, std::int64_t parent, Bytes need, Bytes written) {
    return Lease{
        .id = id, .parent = parent, .admitted = kNow, .disks = {{.mount = "/", .need = {need}, .written = {written}}}};
  };
  EXPECT_EQ(reserved_on({lease(1, 0, gib(6), gib(2)), lease(2, 0, gib(1), gib(3))}, "/").bytes, gib(4));
  EXPECT_EQ(reserved_on({lease(1, 0, gib(6), {}), lease(2, 1, gib(5), {})}, "/").bytes, gib(6));
  EXPECT_EQ(reserved_on({lease(1, 0, gib(6), {}), lease(2, 1, gib(7), {})}, "/").bytes, gib(7));
  EXPECT_TRUE(reserved_on({lease(1, 0, gib(6), {})}, "/other").empty());
}

TEST(Leases, EndWithTheirProcessEvenIfItsNumberIsUsedAgain) {
  const ProcessId own = read_process(::getpid()).value().id;
  std::vector<Lease> leases(4, {.process = own, .asked = kNow, .expires = kNow + 1s});
  leases[1].process->start += 1;
  leases[2].process->boot = "another";
  leases[3].expires = kNow;
  end_lapsed(leases, kNow);
  EXPECT_FALSE(leases[0].ended);
  for (const int lapsed : {1, 2, 3}) EXPECT_TRUE(leases[lapsed].ended) << lapsed;
}

TEST(Jobs, AreKnownFromEachSystemsEnvironment) {
  const auto job_in = [](const std::map<std::string, std::string>& variables) {
    return identify_job([&](const char* name) {
             return variables.contains(name) ? std::optional{variables.at(name)} : std::nullopt;
           })
        .job;
  };
  EXPECT_EQ(job_in({{"GITLAB_CI", "true"}, {"CI_PROJECT_PATH", "team/app"}, {"CI_JOB_NAME", "test 1/2"}}),
            "team/app/test 1/2");
  EXPECT_EQ(job_in({{"BUILDKITE", "true"}, {"BUILDKITE_PIPELINE_SLUG", "app"}, {"BUILDKITE_LABEL", "Build"}}),
            "app/Build");
  EXPECT_EQ(job_in({{"CI", "true"}}), "");
}

}  // namespace
}  // namespace headroom
