#include <fmt/core.h>
#include <gmock/gmock.h>

#include <list>

#include "tests/support/build_host.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

/// 300 MB is available, 760 MB of images may go, and something writes 600 MB at full speed.
class Bursts : public testing::TestWithParam<Builder> {
 protected:
  /// Of the 20 for each writer. HEADROOM_BURSTS sets it for each engine.
  static int rounds_of(int usual) { return std::stoi(environment("HEADROOM_BURSTS").value_or(std::to_string(usual))); }

  struct Site : BuildHost {
    explicit Site(Builder kind, bool in_memory = true) : BuildHost{kind, {.in_memory = in_memory}} {
      static const std::vector<TestLayer> layers = [] {
        std::vector<TestLayer> made;
        made.reserve(8);
        for (int i = 0; i < 8; ++i) made.push_back(plain_layer(fmt::format("old-{}", i), 19, mb(5)));
        return made;
      }();
      for (const TestLayer& layer : layers) old.push_back(publish(fmt::format("old-{}", old.size()), {layer}));
      const RunningAgent for_its_ballast{headroom};
      EXPECT_TRUE(for_its_ballast.logs("32.0 MiB of ballast"));
    }

    void restock() {
      agent.reset();
      std::filesystem::remove(disk / "filler");
      const std::string present = docker.run({"images", "--format={{.Repository}}:{{.Tag}}"});
      for (const std::string& image : old) {
        if (present.find(image) == std::string::npos) docker.run({"pull", "--quiet", image});
      }
      stocked = {};
    }

    void expect_to_survive(const std::vector<std::string>& arguments) {
      agent.emplace(headroom);
      headroom.json({"status"});  // It answers once the ballast is back.
      leave_available(mb(300));
      const ProcessResult result = docker.try_run(arguments);
      EXPECT_EQ(result.exit_code, 0) << result.err << agent->log();
      EXPECT_THAT(agent->log(), HasSubstr("removed image"));
    }

    std::vector<std::string> old;
    Stopwatch stocked;
  };
};

TEST_P(Bursts, OfABuildStepSucceed) {
  Site site{GetParam()};
  const Scratch context;
  for (int round = 0; round < rounds_of(7); ++round) {
    site.restock();
    site.expect_to_survive(
        site.build_arguments(context.path(), fmt::format("RUN {} && rm /zeros # {}\n", write_zeros(mb(600)), round)));
  }
}

INSTANTIATE_TEST_SUITE_P(, Bursts, testing::ValuesIn(kAllBuilders),
                         [](const auto& test) { return name_of(test.param); });

class EngineBursts : public Bursts {};

TEST_P(EngineBursts, OfAContainerSucceed) {
  Site site{GetParam()};
  for (int round = 0; round < rounds_of(10); ++round) {
    site.restock();
    site.expect_to_survive({"run", "--rm", "--network=none", site.base, "sh", "-c", write_zeros(mb(600))});
  }
}

// A pull cannot be paused, so no image younger than 30 s goes for it. Several hosts take turns while theirs age.
TEST_P(EngineBursts, OfAPullSucceed) {
  // Half of it does not compress. The containerd store keeps that half twice, and the classic one does for a while.
  std::vector<TestLayer> layers;
  for (int i = 0; i < 2; ++i) {
    layers.push_back(noise_layer(mb(GetParam() == Builder::classic ? 150 : 75), i));
    layers.push_back(plain_layer(fmt::format("large-{}", i), 30, mb(5)));
  }
  const LabRegistry registry;
  const std::string large = push(make_image(layers), registry.host() + "/large:1");
  std::list<Site> sites;
  for (int i = 0; i < 5; ++i) sites.emplace_back(GetParam(), false).restock();
  for (int round = 0; round < rounds_of(10); ++round) {
    Site& site = *std::next(sites.begin(), round % 5);
    sleep_for(31s - site.stocked.elapsed());
    site.expect_to_survive({"pull", "--quiet", large});
    site.docker.try_run({"rmi", large});
    if (round + 5 < rounds_of(10)) site.restock();
  }
}

INSTANTIATE_TEST_SUITE_P(, EngineBursts, testing::Values(Builder::classic, Builder::containerd),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace headroom::test
