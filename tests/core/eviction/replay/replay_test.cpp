#include "core/eviction/replay/replay.h"

#include <gmock/gmock.h>

#include "tests/support/program.h"
#include "tests/support/workloads.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr Bytes gb(std::uint64_t count) { return {count * 1'000'000'000}; }

/// A trace in which each item has one layer of its own, and a job runs every two hours.
struct Story : Trace {
  std::size_t item(Bytes size, bool build_cache, const std::vector<std::size_t>& parents = {}) {
    layers.push_back({size, size, 10});
    items.push_back({build_cache, {}, Restore::pull, {layers.size() - 1}, parents});
    return items.size() - 1;
  }
  void run(const std::vector<std::size_t>& uses, Bytes scratch = {}) {
    jobs.push_back({TimePoint{500'000h} + 2h * jobs.size(), uses, scratch});
  }

  /// The items that are left after the last job.
  std::set<std::size_t> left_by(const Cleaner& cleaner, Bytes size) const {
    std::set<std::size_t> left;
    const auto watch = [&](SimulatedDisk& simulated, const CleaningRules& rules) {
      cleaner.tidy(simulated, rules);
      left = simulated.items();
    };
    replay(*this, size, {}, {cleaner.name, cleaner.make_room, watch});
    return left;
  }
};

TEST(Replay, LruRemovesTheOldestImagesFromTheLowToTheHighWatermark) {
  Story story;
  story.run({story.item(gb(5), true)});
  for (int i = 0; i < 8; ++i) story.run({story.item(gb(10), false)});
  EXPECT_EQ(story.left_by(lru_cleaner(), gb(100)).size(), 9U);
  story.run({1});
  story.run({story.item(gb(1), false)});
  EXPECT_THAT(story.left_by(lru_cleaner(), gb(100)), ElementsAre(0, 1, 4, 5, 6, 7, 8, 9));
}

TEST(Replay, BuildKitKeepsAFifthFreeByRecencyAndFrequencyButNeverGoesBelowItsReserve) {
  Story story;
  const std::size_t favourite = story.item(gb(20), true);
  for (int i = 0; i < 3; ++i) story.run({favourite});
  for (int i = 0; i < 4; ++i) story.run({story.item(gb(20), true)});
  EXPECT_THAT(story.left_by(lru_cleaner(), gb(110)), ElementsAre(0, 2, 3, 4));

  Story crowded;
  crowded.run({crowded.item(gb(74), false)});
  crowded.run({crowded.item(gb(9), true)});
  EXPECT_THAT(crowded.left_by(lru_cleaner(), gb(100)), ElementsAre(0, 1));
}

TEST(Replay, JobFitsOnlyWhereThePolicyCanRemoveBuildCacheWhileItRuns) {
  Story story;
  story.run({story.item(gb(40), true, {story.item(gb(30), true)})});
  story.run({story.item(gb(10), false)}, gb(30));
  story.run({1});
  const std::vector<ReplayOutcome> outcomes = compare_policies(story, gb(100), {}).outcomes;
  for (const ReplayOutcome& outcome : outcomes) {
    EXPECT_EQ(outcome.jobs_not_fitted, outcome.policy == "headroom" ? 0U : 1U) << outcome.policy;
    EXPECT_EQ(outcome.first_time.downloaded, gb(80));
    EXPECT_EQ(outcome.again.downloaded, gb(40));
  }
}

TEST(Replay, JobLargerThanTheDiskFitsUnderNoPolicyAndLeavesNothing) {
  Story story;
  story.run({story.item(gb(11), false)});
  story.run({0});
  for (const ReplayOutcome& outcome : compare_policies(story, gb(10), {}).outcomes) {
    EXPECT_EQ(outcome.jobs_not_fitted, 2U);
    EXPECT_EQ(outcome.again.seconds, 10);
  }
}

TEST(Replay, HeadroomLosesLessTimeThanLruOnEachWorkload) {
  for (const TraceMaker& workload : workloads()) {
    const std::vector<ReplayOutcome> outcomes = compare_policies(workload.make(1), workload.disks[1], {}).outcomes;
    EXPECT_LT(outcomes[0].again.seconds, outcomes[1].again.seconds) << workload.name;
    EXPECT_DOUBLE_EQ(outcomes[0].first_time.seconds, outcomes[1].first_time.seconds);
  }
}

TEST(ReplayCommand, ComparesThePoliciesOnTheExampleAtItsOwnAndAtOtherSizes) {
  const Headroom headroom;
  const std::string example = source_folder() / "examples/trace.jsonl";
  const auto lost = [](const Json& disk) {
    std::vector<double> seconds;
    for (const Json& policy : disk["policies"].elements()) seconds.push_back(policy["seconds_lost"].number());
    return seconds;
  };
  EXPECT_THAT(lost(headroom.json({"replay", example})["disks"].elements().at(0)), ElementsAre(0, 40, 600));
  const std::vector<Json> disks = headroom.json({"replay", "--disk", "1TB,50%", example})["disks"].elements();
  EXPECT_THAT(lost(disks.at(0)), ElementsAre(0, 0, 0));
  EXPECT_EQ(disks.at(1)["size"].bytes(), gb(5));
  EXPECT_THAT(headroom.run({"replay", example}).out, AllOf(HasSubstr("6 jobs over 7h"), HasSubstr("10m 00s")));
}

TEST(ReplayCommand, BadTraceIsRefusedWithItsLine) {
  const Headroom headroom;
  const Scratch scratch;
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"layer": "b", "bytes": 1)", "t:4: "},
      {R"([1])", "t:4: a line must be a JSON object"},
      {R"({"layer": "a", "bytes": 1, "seconds": 1})", "t:4: the layer \"a\" is defined twice"},
      {R"({"layer": "b", "size": 1, "seconds": 1})", "t:4: \"size\" is unknown"},
      {R"({"layer": "b", "bytes": 1})", "t:4: \"seconds\" is missing"},
      {R"({"layer": "b", "bytes": -1, "seconds": 1})", "t:4: "},
      {R"({"layer": "b", "bytes": 1, "seconds": 1e300})", "t:4: no layer takes"},
      {R"({"item": "i", "layers": ["b"]})", "t:4: no earlier line defines the layer \"b\""},
      {R"({"item": "i", "layers": [], "parents": ["i"]})", "t:4: no earlier line defines the item \"i\""},
      {R"({"item": "i", "layers": [], "kind": "volume"})", "must be \"image\" or \"build-cache\""},
      {R"({"time": "noon", "uses": []})", "t:4: \"noon\" is not a time"},
      {R"({"schema": 2})", "a newer headroom"},
      {R"({"disk": "1GB"})", "has no jobs"},
      {R"({"time": "2026-03-02 07:00:00Z", "uses": []})", "--disk 100GB"}};
  for (const auto& [line, message] : cases) {
    const std::string text =
        "# A comment\r\n\n"
        R"({"layer": "a", "bytes": 1, "seconds": 1})"
        "\n" +
        line;
    const ProcessResult result = headroom.run({"replay", put(scratch / "t", text)});
    EXPECT_EQ(result.exit_code, 2) << line;
    EXPECT_THAT(result.err, HasSubstr(message));
  }
  EXPECT_THAT(headroom.run({"replay", scratch / "missing"}).err, HasSubstr("there is no file"));
  EXPECT_THAT(headroom.run({"replay"}).err, HasSubstr("no use of any item has been recorded"));
}

}  // namespace
}  // namespace headroom::test
