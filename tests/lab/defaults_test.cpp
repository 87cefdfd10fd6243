// Today's Docker and headroom, both at their defaults, with no hook unless a test is about jobs.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "base/text.h"
#include "tests/support/build_host.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;

class AsItComes : public testing::TestWithParam<Builder> {};

std::vector<std::string> held_records(const BuildHost& host) {
  std::vector<std::string> names;
  for (const Json& item : host.headroom.json({"du", "--all"})["items"].elements()) {
    const std::string kept = item["kept"].string();
    if (item["kind"].string() == "build-cache" && !kept.empty() && kept.find("min_age") == std::string::npos)
      names.push_back(item["name"].string());
  }
  return names;
}

TEST_P(AsItComes, ThreeLoopsOfOverlappingBuildsAllSucceed) {
  BuildHost host{GetParam(), {.private_mount = GetParam() == Builder::containerd}};
  host.agent.emplace(host.headroom);
  const Outcomes outcomes = OverlappingBuilds{GetParam() == Builder::classic ? 15 : 9, mb(40), mb(80)}.run(host);
  EXPECT_EQ(outcomes.failed(), 0) << outcomes.errors << host.agent->log();
  EXPECT_THAT(host.agent->log(), HasSubstr("info: removed build-cache"));
}

TEST_P(AsItComes, ACancelledBuildHoldsOnlyItsOwnRecord) {
  BuildHost host{GetParam(), {.size = mb(800), .in_memory = true, .private_mount = GetParam() == Builder::classic}};
  host.agent.emplace(host.headroom);
  const Scratch context;
  {
    Process build{host.docker.invocation(host.build_arguments(context.path(), "RUN echo cancel me; sleep 600\n"))};
    ASSERT_TRUE(eventually([&] { return build.err().find(" cancel me\n") != std::string::npos; })) << build.err();
    ::kill(-build.pid(), SIGINT);
    EXPECT_NE(build.wait().exit_code, 0);
  }
  const Bytes step{mb(270).count / host.copies()};
  for (int number = 0; number < 6; ++number) {
    const ProcessResult built = host.docker.try_run(
        host.build_arguments(context.path(), noise_step(step), host.push_as(fmt::format("app:{}", number))));
    ASSERT_EQ(built.exit_code, 0) << built.err << host.agent->log();
  }
  // Docker 29 never lets go of the cancelled step, nor of the base beneath it.
  const auto is_its_own = testing::AnyOf(HasSubstr("cancel me"), HasSubstr("base"));
  EXPECT_TRUE(eventually([&] { return testing::Value(held_records(host), testing::Each(is_its_own)); }))
      << join(held_records(host), "\n");
}

TEST_P(AsItComes, TheAgentMakesRoomBeforeTheBuildersOwnCollectorWould) {
  // Here both collectors want 2 GB free and leave 1 GB of cache, and the low watermark is 0.9 GB.
  BuildHost host{GetParam(), {mb(6200)}};
  for (const char* name : {"a", "b", "c", "d"}) {
    std::filesystem::create_directories(host.disk / "old" / name);
    output_of({{"fallocate", "-l", "750MB", host.disk / "old" / name / "data"}});
    output_of({{"touch", "-d", "2 days ago", host.disk / "old" / name / "data", host.disk / "old" / name}});
  }
  host.headroom.configure("ballast = '32MiB'\n" + (kRunnerGroup + host.docker.source()) +
                          path_source("directory", host.disk / "old/*"));
  const Scratch context;
  const bool makes_images = GetParam() != Builder::container;
  if (makes_images) {
    host.docker.run(host.build_arguments(context.path(), "RUN echo >/pinned\n", {"--tag=pinned"}));
    host.headroom.json({"pin", "pinned"});
  }
  host.agent.emplace(host.headroom);
  const GithubRunner runner{host, "one"};
  const std::string steps =
      fmt::format("RUN {}\nRUN {}\n", write_zeros(mb(700), "/first"), write_zeros(mb(700), "/second"));
  Process job{runner.job("large", host.build_script(runner.folder() / "context", steps) + "touch ../built; sleep 600")};
  ASSERT_TRUE(eventually([&] { return exists(runner.folder() / "built") || !job.running(); }));
  ASSERT_TRUE(job.running()) << job.err();
  ASSERT_TRUE(eventually([&] { return host.disk.available().bytes > mb(2000); })) << host.agent->log();

  // A collector runs at most once a minute, but always just after its start.
  const auto cache = [&] {
    return host.docker.run({"buildx", "du", "--verbose", makes_images ? "--builder=default" : "--builder=ci"});
  };
  const auto let_it_collect = [&] {
    if (makes_images) return host.docker.restart();
    host.docker.run({"restart", "buildx_buildkit_ci0"});
    sleep_for(1s);
  };
  let_it_collect();
  sleep_for(3s);
  EXPECT_THAT(cache(), AllOf(HasSubstr("of=/first"), HasSubstr("of=/second")));
  if (makes_images) {
    EXPECT_THAT(cache(), HasSubstr(">/pinned"));
    EXPECT_THAT(host.headroom.run({"du", "--all"}).out, HasSubstr("a stage of the pinned image"));
  }
  EXPECT_THAT(host.headroom.run({"doctor"}).out,
              AllOf(HasSubstr("advice   builder-limits"), HasSubstr("less than 1.9 GiB is free")));

  // Without the agent it does collect. On its containerd store, Docker 28.5 has the policy but was not seen to act on
  // it.
  if (GetParam() == Builder::containerd) return;
  host.agent.reset();
  host.leave_available(mb(1200));
  let_it_collect();
  EXPECT_TRUE(eventually([&] { return cache().find("of=/second") == std::string::npos; }));
}

INSTANTIATE_TEST_SUITE_P(, AsItComes, testing::ValuesIn(kAllBuilders),
                         [](const auto& test) { return name_of(test.param); });

class Pushes : public testing::TestWithParam<Builder> {};

TEST_P(Pushes, OnlyTheVeryImageThatABuildPushedMayBePruned) {
  const BuildHost host{GetParam()};
  const Scratch context;
  const auto name = [&](const char* tag) { return fmt::format("{}/app:{}", host.registry.host(), tag); };
  const std::string steps = noise_step(mib(2));
  host.docker.run(host.build_arguments(context.path(), steps, host.push_as("app:pushed")));
  // All of its layers are in the registry.
  host.docker.run(host.build_arguments(context.path(), steps, {"--label=a=b", "--tag=" + name("named")}));
  const std::string refused = "127.0.0.1:1/app:refused";
  EXPECT_NE(
      host.docker.try_run(host.build_arguments(context.path(), steps, {"--label=c=d", "--push", "--tag=" + refused}))
          .exit_code,
      0);
  ASSERT_TRUE(host.has(name("pushed")) && host.has(refused));

  const Headroom later{"min_age = 0\n" + host.docker.source()};
  const auto kept = [&](const std::string& image) {
    return later.json({"why", image})["items"].elements().at(0)["kept"].string();
  };
  EXPECT_EQ(kept(name("pushed")), "");
  for (const std::string& image : {name("named"), refused}) EXPECT_EQ(kept(image), "no registry is known to have it");

  // The builder forgets its history long before the image is old.
  RunningAgent{later}.stop();
  host.docker.run({"buildx", "history", "rm", "--all"});
  EXPECT_EQ(kept(name("pushed")), "");
}

INSTANTIATE_TEST_SUITE_P(, Pushes, testing::Values(Builder::classic, Builder::containerd),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace headroom::test
