#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

using testing::Contains;

class PolicyOnDocker : public testing::TestWithParam<DockerStore> {
 protected:
  Json why(const std::string& item) const { return host_.headroom.json({"why", item})["items"].elements().at(0); }

  DockerHost host_{{.store = GetParam()}};
};

TEST_P(PolicyOnDocker, BaseThatOnlyBuildsReadOutlivesALargerImageThatWasPulledOnce) {
  const std::string base = host_.pull("base", {busybox_layer(), noise_layer(mib(8), 1)});
  host_.status();
  const auto build = [&](int number) {
    host_.build("built", fmt::format("FROM {}\nRUN echo {} > /number\n", base, number));
    host_.docker.run({"rmi", "built"});
  };
  build(1);
  build(2);
  const std::string once = host_.pull("once", {noise_layer(mib(24), 2)});
  build(3);
  EXPECT_GE(why(base)["uses"].integer(), 3);
  EXPECT_GT(why(base)["rank"]["chance_of_reuse"].number(), why(once)["rank"]["chance_of_reuse"].number());

  // The newest of all, so that recency alone would keep it.
  host_.docker.run({"tag", once, once});
  EXPECT_THAT(names_in(host_.prune(mib(4))["removed"]), Contains(once));
  EXPECT_TRUE(host_.has(base));
}

TEST_P(PolicyOnDocker, PlanCountsAsAUseOfItsBaseUnlessItIsAWhatIf) {
  const TestLayer system = noise_layer(mib(1), 1);
  const std::string other = host_.pull("other", {system});
  const std::string base = host_.pull("base", {system, noise_layer(mib(1), 2)});
  const Scratch context;
  put(context / "Dockerfile", "FROM " + base + "\n");
  const auto recent_uses = [&](const std::string& image) { return why(image)["rank"]["recent_uses"].number(); };
  host_.headroom.json({"plan", context.path(), "--free", "10GB"});
  EXPECT_EQ(recent_uses(base), 1);
  host_.headroom.json({"plan", context.path()});
  EXPECT_GT(recent_uses(base), 1);
  EXPECT_EQ(recent_uses(other), 1);
}

TEST_P(PolicyOnDocker, PullsAndStepsAreTimedAndTheirHistoryReplaysAfterTheyAreGone) {
  const Stopwatch clock;
  const std::string base = host_.pull("base", {busybox_layer(), noise_layer(mib(8), 1)});
  const double pull_seconds = to_seconds(clock.elapsed());
  const Json pulled = why(base)["rank"];
  EXPECT_EQ(pulled["evidence"].string(), "measured");
  EXPECT_LT(pulled["restore_seconds"].number(), pull_seconds * 1.1);

  host_.build("built", fmt::format("FROM {}\nRUN sleep 2 && head -c 1000000 /dev/zero > /a\nRUN echo > /b\n", base));
  host_.docker.run({"rmi", "built"});
  const std::vector<std::string> names = names_in(host_.headroom.json({"du"})["items"]);
  const auto slow =
      std::ranges::find_if(names, [](const std::string& name) { return name.find("sleep") != name.npos; });
  ASSERT_NE(slow, names.end());
  const Json step = why(*slow)["rank"];
  EXPECT_GE(step["restore_seconds"].number(), 2);
  EXPECT_LT(step["restore_seconds"].number(), to_seconds(clock.elapsed()));
  EXPECT_EQ(step["evidence"].string(), "measured");
  EXPECT_EQ(why("local source for dockerfile")["rank"]["evidence"].string(), "assumed");

  host_.prune(gib(1), {}, 3);
  ASSERT_FALSE(host_.has(base));
  const Scratch scratch;
  const std::string trace = put(scratch / "trace", host_.headroom.run({"replay", "--export"}).out);
  const Json replayed = host_.headroom.json({"replay", "--disk", "4MB,1GB"});
  EXPECT_EQ(replayed.dump(), host_.headroom.json({"replay", "--disk", "4MB,1GB", trace}).dump());
  const auto ours = [&](std::size_t disk) {
    return replayed["disks"].elements().at(disk)["policies"].elements().at(0);
  };
  EXPECT_GT(ours(0)["jobs_not_fitted"].integer(), 0);
  EXPECT_EQ(ours(1)["jobs_not_fitted"].integer(), 0);
  EXPECT_GE(ours(1)["seconds_first_time"].number(), 2);
  EXPECT_GT(ours(1)["downloaded"].bytes(), mib(3));
}

INSTANTIATE_TEST_SUITE_P(Stores, PolicyOnDocker, testing::ValuesIn(kAllStores),
                         [](const auto& instance) { return name_of(instance.param); });

}  // namespace
}  // namespace headroom::test
