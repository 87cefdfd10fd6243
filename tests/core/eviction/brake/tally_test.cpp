#include "core/eviction/brake/tally.h"

#include <gtest/gtest.h>

namespace headroom {
namespace {

using namespace std::chrono_literals;

class Tallying : public testing::Test {
 protected:
  void begin_step(const std::string& name, std::set<std::string> beneath = {}) {
    census.writers[name] = {.kind = Writer::Kind::step,
                            .processes = {{1}},
                            .layers_on = "disk",
                            .layer = name,
                            .beneath = std::move(beneath)};
  }

  /// One census, before which the disk has grown by `growth` MiB and these writers have written.
  void look(int growth, const std::map<std::string, Written>& writes = {}) {
    for (auto& [name, writer] : census.writers) {
      writer.written = writes.contains(name) ? writes.at(name) : Written{};
      writer.disks = {"disk"};
    }
    const Space before{mib(used_)};
    used_ += growth;
    tally.count(census, {{"disk", before, {mib(used_)}, true}}, {{.id = 1}, {.id = 2}}, now += 100ms);
    std::erase_if(census.writers, [](const auto& entry) { return entry.second.processes.empty(); });
    census.by_engines = {};
  }

  Bytes peak_of(std::int64_t job) const { return tally.of_job(job, "disk").peak.bytes; }

  Census census;
  Tally tally;
  Duration now{};

 private:
  int used_ = 1000;
};

TEST_F(Tallying, AFileThatComesAndGoesBetweenTwoLooksCountsOnceEachTime) {
  census.building = {1};
  begin_step("a");
  for (int i = 0; i < 3; ++i) look(0, {{"a", {mib(600), mib(600)}}});
  EXPECT_EQ(peak_of(1), mib(600));
}

TEST_F(Tallying, WhatTheKubeletDeletesOfAnEndedPodIsNotTakenOffARunningOne) {
  census.writers["a"] = {.kind = Writer::Kind::pod, .job = 1, .processes = {{1}}};
  census.writers["b"] = {.kind = Writer::Kind::pod, .job = 2, .processes = {{2}}};
  look(300, {{"a", {mib(100)}}, {"b", {mib(200)}}});
  census.writers["b"].processes.clear();
  look(0);
  look(-200);
  look(100, {{"a", {mib(100)}}});
  EXPECT_EQ(peak_of(1), mib(200));
}

TEST_F(Tallying, APodThatKeepsReplacingAFileDoesNotGrow) {
  census.writers["a"] = {.kind = Writer::Kind::pod, .job = 1, .processes = {{1}}};
  look(100, {{"a", {mib(100)}}});
  for (int i = 0; i < 50; ++i) {
    look(-5, {{"a", {mib(3)}}});
    look(5, {{"a", {mib(5)}}});
  }
  EXPECT_EQ(peak_of(1), mib(103));
}

TEST_F(Tallying, NeitherStrangersNorWritingOverAFileCount) {
  census.building = {1};
  begin_step("a");
  look(510, {{"a", {mib(10)}}});
  look(0);
  look(0, {{"a", {mib(10)}}});
  EXPECT_EQ(peak_of(1), mib(10));
}

TEST_F(Tallying, BuildsThatStartTogetherAreToldApartByTheirEnds) {
  census.building = {1, 2};
  begin_step("large");
  begin_step("small");
  look(610, {{"large", {mib(600)}}, {"small", {mib(10)}}});
  census.writers["small"].processes.clear();
  look(0);
  census.building = {2};
  look(0);
  EXPECT_EQ(peak_of(1), mib(10));
  EXPECT_EQ(peak_of(2), mib(600));
}

TEST_F(Tallying, AnExportIsOwedFromTheFirstStepUntilTheEngineHasWrittenIt) {
  census.building = {1};
  begin_step("first");
  look(100, {{"first", {mib(100)}}});
  census.writers["first"].processes.clear();
  look(0);
  begin_step("second", {"first"});
  look(50, {{"second", {mib(50)}}});
  ASSERT_EQ(tally.builds().all().size(), 1U);
  const RunningBuild& build = tally.builds().all().front();
  EXPECT_EQ(build.owed(), mib(300));

  census.writers["second"].processes.clear();
  census.by_engines = {mib(200)};
  look(200);
  EXPECT_EQ(build.owed(), mib(100));
  EXPECT_EQ(peak_of(1), mib(350));
  now += 5s;  // It compressed well.
  look(0);
  EXPECT_EQ(build.owed(), Bytes{});
}

}  // namespace
}  // namespace headroom
