#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/planner/planner.h"
#include "core/planner/sizes/earlier_tags.h"
#include "tests/support/lab.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Json last_step(const Json& plan) { return plan["builds"].elements().at(0)["steps"].elements().back(); }

TEST(RecursiveChanges, CostWhatEarlierStepsPutThere) {
  const Project project;
  project.write("src/data/large", noise(mib(16), 1));
  project.write("src/small", noise(mib(2), 2));
  const auto plan = [&](const std::string& lines) {
    project.write("Dockerfile", "FROM scratch\nWORKDIR /app\nCOPY src .\nCOPY src/small /other/\n" + lines);
    return project.plan({"--offline", "--free=1TB"});
  };
  const auto size_of = [&](const std::string& lines) {
    return last_step(plan(lines))["size"]["expected"].bytes().count >> 20;
  };
  EXPECT_EQ(size_of("RUN chown -R 1:1 ."), 18U);
  EXPECT_EQ(size_of("RUN chmod --recursive a+r data"), 16U);
  EXPECT_EQ(size_of("RUN chgrp -hR 0 /app/* /other"), 20U);
  EXPECT_EQ(size_of("RUN chown -R 1 /app\nRUN chown -R 2 /"), 20U);
  EXPECT_EQ(size_of("RUN chown 1 /app"), 0U);
  EXPECT_EQ(size_of("RUN npm ci\nRUN chown -R node /app"), 518U);
  EXPECT_EQ(size_of("RUN apt-get install gcc\nRUN chown -R 1 /app"), 18U);
  EXPECT_THAT(plan("RUN chmod -R 755 /app")["warnings"].strings(), Contains(HasSubstr("use COPY --chmod")));
}

TEST(Doubt, IsTheGuessWithMostAtStake) {
  const Project project;
  const auto doubt = [&](const std::string& dockerfile) {
    project.write("Dockerfile", dockerfile);
    return reasons_of(project.plan({"--offline", "--free=100MB"}));
  };
  EXPECT_THAT(doubt("FROM scratch AS a\nRUN x\nRUN make\nFROM scratch\nCOPY --from=a /out /"),
              HasSubstr("line 3 adds"));
  EXPECT_THAT(doubt("FROM scratch AS a\nRUN make\nFROM scratch\nRUN --mount=from=a,target=/a make all"),
              HasSubstr("line 4 adds"));
}

TEST(EarlierTags, AreFoundByCommitVersionOrShape) {
  const std::vector<std::string> tags{"v1.9.0",      "v1.10.0", "v1.10.0-cuda", "v2.0.0", "sha-aaaaaaa",
                                      "sha-bbbbbbb", "main",    "buildcache",   "41",     "7"};
  EXPECT_THAT(likely_predecessors("v1.11.0", tags, {}), ElementsAre("v1.10.0"));
  EXPECT_THAT(likely_predecessors("v3.0.0-rc.1-cuda", tags, {}), ElementsAre("v1.10.0-cuda"));
  EXPECT_THAT(likely_predecessors("42", tags, {}), ElementsAre("41"));
  EXPECT_THAT(likely_predecessors("sha-ccccccc", tags, {"dddddddd", "bbbbbbbb", "aaaaaaaa"}),
              ElementsAre("sha-bbbbbbb"));
  EXPECT_THAT(likely_predecessors("sha-ccccccc", tags, {}), ElementsAre("main", "sha-aaaaaaa", "sha-bbbbbbb"));
  EXPECT_THAT(likely_predecessors("feature", {"buildcache"}, {}), IsEmpty());
}

TEST(EarlierTags, GiveTheStepsTheirSizesInAShallowClone) {
  const Scratch origin;
  const Project project;
  const auto git = [&](const Path& folder, std::vector<std::string> words) {
    words.insert(words.begin(), {"git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@example.com"});
    return output_of({words}).substr(0, 12);
  };
  git(origin.path(), {"init"});
  for (const char* message : {"first", "second"}) git(origin.path(), {"commit", "--allow-empty", "-m", message});
  git(project.path(), {"clone", "--depth=1", "file://" + origin.path().native(), "."});
  const std::vector<std::string> tags{"aaaaaaaaaaaa", git(origin.path(), {"rev-parse", "HEAD~"}), "ffffffffffff"};
  FakeRegistry registry{[&](const FakeRegistry::Request& request) {
    const HttpResponse list{200, {}, Json::object({{"tags", tags}}).dump()};
    return request.target.starts_with("/v2/team/app/tags/list") ? std::optional{list} : std::nullopt;
  }};
  for (std::size_t i = 0; i < tags.size(); ++i)
    registry.add("team/app:" + tags[i], make_image({noise_layer(mib(i + 1), i)}));
  project.write("Dockerfile", "FROM scratch\nRUN make");
  const std::string tag =
      fmt::format("--tag={}/team/app:{}", registry.host(), git(project.path(), {"rev-parse", "HEAD"}));
  for (const char* manner : {"--push", "--offline"}) {
    const Json step = last_step(project.plan({"--free=1TB", tag, manner}));
    EXPECT_THAT(step["source"].string(), HasSubstr(tags[1])) << manner;
    EXPECT_EQ(step["size"]["expected"].bytes().count >> 20, 2U);
  }
}

TEST(APushedResult, IsUnpackedUnlessBuildxAndDockerBothKnowBetter) {
  const auto unpacks = [](const std::string& buildx, const char* output, bool old_docker = false) {
    EngineState engine;
    engine.push_unpacks = push_unpacks("github.com/docker/buildx " + buildx);
    engine.always_unpacks = old_docker;
    return Exports::of({.outputs = {Attributes::parse_output(output)}}, engine).unpack;
  };
  EXPECT_TRUE(unpacks("0.30.1+ds1 0.30.1", "type=registry"));
  EXPECT_FALSE(unpacks("v0.31.0 abc", "type=registry"));
  EXPECT_TRUE(unpacks("v0.31.0 abc", "type=image,push=true"));
  EXPECT_FALSE(unpacks("v0.9.0 abc", "type=image,push=true,unpack=false"));
  EXPECT_TRUE(unpacks("v0.31.0 abc", "type=registry,unpack=false", true));
}

}  // namespace
}  // namespace headroom::test
