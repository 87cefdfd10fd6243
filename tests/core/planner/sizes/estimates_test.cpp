#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/planner/learning.h"
#include "core/planner/planner.h"
#include "core/planner/steps/step_text.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::UnorderedElementsAre;

/// "name platform" for each base of each build, planned offline.
std::vector<std::string> bases_of(const std::string& dockerfile, std::vector<std::string> arguments = {}) {
  const Project project;
  project.write("Dockerfile", dockerfile);
  arguments.insert(arguments.begin(), {"--offline", "--free=1TB"});
  std::vector<std::string> bases;
  for (const Json& build : project.plan(arguments)["builds"].elements()) {
    for (const Json& base : build["bases"].elements()) {
      const std::string platform = base["platform"].string();
      const bool native = platform == to_string(Platform::native());
      bases.push_back(Reference::parse(base["ref"].string()).familiar() + (native ? "" : " " + platform));
    }
  }
  return bases;
}

std::string error_of(const std::string& dockerfile) {
  const Project project;
  project.write("Dockerfile", dockerfile);
  const ProcessResult result = project.run({"plan", "--offline", "--free=1TB"});
  return result.exit_code == 2 ? result.err : "no usage error";
}

TEST(Stages, OnlyWhatTheTargetReachesIsPulled) {
  const std::string file =
      "FROM a:1 AS One\nFROM unused:1\nFROM b:1 AS two\nFROM scratch AS three\nCOPY --from=0 / /\n"
      "RUN --mount=type=bind,from=c:1,target=/c --mount=type=cache,target=/d --mount=from=TWO,target=/e x\n"
      "FROM one\nCOPY --from=d:1 / /\n";
  EXPECT_THAT(bases_of(file), ElementsAre("a:1", "d:1"));
  EXPECT_THAT(bases_of(file, {"--target=THREE"}), ElementsAre("a:1", "c:1", "b:1"));
}

TEST(Stages, FromSeesOnlyGlobalAndAutomaticArguments) {
  const std::string file =
      "ARG V=1\nARG TARGETARCH\nARG NAME=a:$V-$TARGETARCH$TARGETVARIANT\nFROM scratch\nARG V=2\nENV U=x\nFROM "
      "$NAME$U\n";
  EXPECT_THAT(bases_of(file, {"--platform=linux/arm,linux/s390x"}),
              ElementsAre("a:1-armv7 linux/arm/v7", "a:1-s390x linux/s390x"));
  EXPECT_THAT(bases_of(file, {"--build-arg=V=3", "--build-arg=U=y", "--build-arg=TARGETARCH=z"}), ElementsAre("a:3-z"));
}

TEST(Stages, PlatformsFollowBuildKitsRules) {
  EXPECT_THAT(bases_of("FROM --platform=$BUILDPLATFORM go:1 AS tools\nCOPY --from=lib:1 / /\nFROM ibm:1 AS base-s390x\n"
                       "FROM other:1 AS base-riscv64\nFROM --platform=linux/386 tools AS build\nFROM "
                       "base-$TARGETARCH\nCOPY --from=build / /",
                       {"--platform=linux/s390x"}),
              UnorderedElementsAre("ibm:1 linux/s390x", "go:1", "lib:1 linux/s390x"));
}

TEST(Stages, NamedContextsReplaceImagesAndStages) {
  EXPECT_THAT(
      bases_of(
          "FROM a:1 AS stage\nFROM docker.io/library/b:latest\nCOPY --from=stage / /\nCOPY --from=files . /",
          {"--platform=linux/s390x", "--build-context=stage=docker-image://c:1", "--build-context=b=docker-image://d:1",
           "--build-context=b::linux/s390x=docker-image://e:1", "--build-context=files=."}),
      ElementsAre("e:1 linux/s390x", "c:1 linux/s390x"));
}

TEST(Stages, ErrorsNameTheLine) {
  EXPECT_THAT(error_of("FROM a\nFROM $UNSET\nFROM b"), HasSubstr("line 2: \"$UNSET\" in FROM expands to nothing"));
  EXPECT_THAT(error_of("FROM a AS x\nFROM b\nCOPY --from=$X / /"), HasSubstr("line 3: \"$X\" has a variable"));
  EXPECT_THAT(error_of("FROM a AS x\nCOPY --from=y / /\nFROM x AS y"),
              HasSubstr("line 2: the stage \"y\" does not come before"));
  EXPECT_THAT(error_of("ARG V\n\nFROM a:${V:?which}"), HasSubstr("line 3: V is required: which"));
  EXPECT_THAT(error_of("FROM A"), HasSubstr("line 1: \"A\" is not an image name"));
}

TEST(StepText, IsTheSameWhoeverRecordedIt) {
  for (const char* text :
       {"RUN make  all", "RUN /bin/sh -c make all # buildkit", "RUN |2 A=b C=d e /bin/sh -c make all # buildkit",
        "mount / from exec /bin/bash -o pipefail -c make all", "/bin/sh -c make all"}) {
    EXPECT_EQ(step_text(text), "RUN make all") << text;
  }
  EXPECT_EQ(step_text("[linux/arm64 build 2/3] COPY --from=x a b"), "COPY a b");
  EXPECT_EQ(step_text("local source for context"), "");
}

class Estimates : public testing::Test {
 protected:
  void write(const std::string& steps) const { project_.write("Dockerfile", fmt::format("FROM {}\n{}", base_, steps)); }

  Json plan(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), "--free=1TB");
    return project_.plan(arguments);
  }
  /// On the classic store a build takes what its layers do, and no more.
  double added(std::vector<std::string> arguments = {}) const {
    arguments.emplace_back("--engine=classic");
    return peak_of(plan(arguments));
  }
  static Json last_step(const Json& plan) { return plan["builds"].elements().at(0)["steps"].elements().back(); }

  static TestLayer made_by(const std::string& command, Bytes size) {
    TestLayer layer = noise_layer(size, size.count);
    layer.created_by = command.empty() ? "" : fmt::format("RUN /bin/sh -c {} # buildkit", command);
    return layer;
  }

  FakeRegistry registry_;
  Project project_;
  TestLayer bottom_ = noise_layer(kib(4), 1);
  std::string base_ =
      registry_.add("base:1", make_index({make_image({bottom_}, kAmd64), make_image({bottom_}, kArm64)}));
  std::string tag_ = registry_.host() + "/app:new";
};

TEST_F(Estimates, EachEngineAndOutputMakesItsOwnCopies) {
  base_ = registry_.add("large:1", make_index({make_image({noise_layer(mib(10), 1)}),
                                               make_image({noise_layer(mib(10), 2)}, Platform::parse("s390x"))}));
  project_.write("data", noise(mib(20), 3));
  write("COPY data /");
  const std::vector<std::pair<std::vector<std::string>, double>> rules{
      {{"--engine=classic"}, 10 + 20 + 20},  // The base, the context and the layer.
      {{"--engine=containerd"}, 20 + 20 + 60},
      {{"--engine=containerd", "--platform=linux/s390x"}, 20 + 20 + 40},
      {{"--engine=podman"}, 10 + 80},
      {{"--engine=buildkit"}, 20 + 20 + 20},
      {{"--engine=buildkit", "--push"}, 20 + 20 + 40},
      {{"--engine=buildkit", "--load"}, 80 + 60},
      {{"--engine=buildkit", "--cache-to=type=registry,ref=" + tag_}, 80},
      {{"--engine=buildkit", "--push", "--cache-to=type=local,dest=cache"}, 80 + 30}};
  for (const auto& [arguments, mebibytes] : rules)
    EXPECT_NEAR(peak_of(plan(arguments)), mebibytes, 1) << arguments.back();
}

TEST_F(Estimates, OnlyFilesThatAreUsedAndNotIgnoredCount) {
  for (const char* name : {"src/kept", "src/deep/ignored.log", "src/logs/keep.log", "other"})
    project_.write(name, noise(mib(2), 1));
  project_.write(".dockerignore", "**/*.log\n!src/logs/keep.log\n");
  write("ARG FOLDER=src\nCOPY ${FOLDER} /");
  EXPECT_NEAR(added(), 2 * 4, 0.6);
  project_.write("Dockerfile.dockerignore", "src/kept\nsrc/deep\n");
  EXPECT_NEAR(added(), 2 * 2, 0.6);
}

TEST_F(Estimates, AnArchiveThatIsAddedCountsUnpacked) {
  project_.write("files.tar.gz", gzip(make_tar({{"zeros", std::string(mib(16).count, '\0')}})));
  write("ADD files.tar.gz /");
  EXPECT_NEAR(added(), 16, 1);
}

TEST_F(Estimates, TriggersOfABaseCanPullMore) {
  const std::string tools = registry_.add("tools:1", make_image({bottom_}));
  base_ = registry_.add(
      "onbuild:1", make_image({bottom_}, Platform::native(),
                              Json::object({{"OnBuild", Json::array({fmt::format("COPY --from={} / /", tools)})}})));
  write("");
  EXPECT_EQ(plan({})["builds"].elements().at(0)["bases"].elements().at(1)["ref"].string(), tools);
}

TEST_F(Estimates, RunStepsAreSizedByTheImageLastPublished) {
  write("RUN first step\nRUN fetch a b c d");
  EXPECT_EQ(last_step(plan({"-t", tag_}))["size"]["evidence"].string(), "assumed");

  registry_.add("app:latest", make_image({bottom_, made_by("fetch a b c", mib(6)), made_by("first step", mib(2))}));
  const Json step = last_step(plan({"-t", tag_}));
  EXPECT_NEAR(step["size"]["expected"].number(), mib(6).real(), kib(100).real());
  EXPECT_THAT(step["source"].string(), HasSubstr("app:latest, by a similar step"));

  const std::string unlabelled = registry_.add("old:1", make_image({bottom_, made_by("", mib(12))}));
  EXPECT_NEAR(added({"-t", tag_, "--previous", unlabelled}), 12, 1);
}

TEST_F(Estimates, AnotherPlatformOrACacheManifestStandsInForIt) {
  write("RUN fetch");
  const TestLayer layer = made_by("fetch", mib(6));
  registry_.add("app:new", make_image({bottom_, layer}, kAmd64));
  const Json step = last_step(plan({"-t", tag_, "--platform=linux/arm64"}));
  EXPECT_THAT(step["source"].string(), HasSubstr("another platform of"));
  EXPECT_GT(step["size"]["high"].number(), 1.3 * mib(6).real());

  const Blob config =
      make_blob(media_type::kCacheConfig,
                fmt::format(R"({{"layers": [{{"blob": "{}", "parent": 1}}, {{"blob": "{}", "parent": -1}}]}})",
                            layer.blob.descriptor.digest.string(), bottom_.blob.descriptor.digest.string()));
  const Image cache =
      make_index({{config.descriptor, {config}}, {layer.blob.descriptor, {}}, {bottom_.blob.descriptor, {}}});
  EXPECT_NEAR(added({"--cache-from", registry_.add("app:cache", cache)}), 6, 1);
}

TEST_F(Estimates, AMeasuredRunCarriesOverToOtherMachinesTagsAndEngines) {
  project_.write(".git/config", "[remote \"origin\"]\n\turl = https://me:secret@example.com/Team/app.git\n");
  write("RUN fetch");
  const auto record = [&](const Platform& platform, Bytes peak, const std::string& file) {
    PlanStore store;
    BuildHistory history{store};
    RegistryClient client{{}};
    const PlanRequest request{.specs = {{.context = project_.path(), .platforms = {platform}}},
                              .free = Amount{gib(99).count},
                              .engine = EngineKind::classic};
    const MeasuredRun run{wall_time(), peak, gib(3), std::chrono::minutes{10}};
    for (const BuildRecord& learned : learn(make_plan(request, {{}, &client, store, history}), run))
      history.add(learned);
    history.write(project_.path() / file);
  };
  record(kAmd64, mib(700), "one.json");
  record(kArm64, mib(900), "two.json");
  EXPECT_THAT(read_file(project_.path() / "one.json").value(), HasSubstr(R"("repository": "team/app")"));

  EXPECT_NEAR(added({"--platform=linux/amd64", "--history=one.json", "--history=absent.json", "-t", tag_}), 700, 1);
  EXPECT_NEAR(added({kBothPlatforms, "--history=one.json", "--history=two.json"}), 1600, 1);
  EXPECT_NEAR(added({"--platform=linux/arm64", "--history=one.json"}), 700, 1);
  EXPECT_GT(peak_of(plan({"--platform=linux/amd64", "--history=one.json", "--engine=buildkit", "--push"})), 900);
  EXPECT_THAT(reasons_of(plan({"--platform=linux/amd64", "--history=one.json", "--deadline=1m"})),
              HasSubstr("takes 600 s"));
  project_.write("pool.toml", "[[runner]]\nname = 'small'\nplatform = 'linux/amd64'\nfree = '1TB'\nmemory = '2GiB'\n");
  EXPECT_THAT(reasons_of(project_.plan({"--history=one.json", "--runners=pool.toml"})),
              HasSubstr("3.0 GiB of memory is needed"));
}

TEST_F(Estimates, WorkThatTargetsOrPlatformsShareCountsOnce) {
  project_.write("data", noise(mib(10), 1));
  project_.write("Dockerfile",
                 fmt::format("FROM --platform=$BUILDPLATFORM {} AS shared\nCOPY data /\nFROM shared AS app\n", base_));
  project_.write("Other", "FROM parent\n");
  project_.write("bake.json",
                 R"({"group": {"default": {"targets": ["all"]}, "all": {"targets": ["a", "b"]}}, "target": {
    "a": {"target": "app", "platforms": ["linux/amd64", "linux/arm64"], "output": ["type=cacheonly"]},
    "b": {"dockerfile": "Other", "contexts": {"parent": "target:linked"}, "output": [{"type": "cacheonly"}]},
    "linked": {"target": "shared"}, "unused": {"dockerfile": "Absent"}}})");
  const Json both = plan({"--bake=bake.json", "--engine=buildkit"});
  ASSERT_EQ(both["builds"].elements().size(), 3U);
  for (const Json& build : both["builds"].elements()) EXPECT_NEAR(peak_of(build), 20, 1);
  EXPECT_NEAR(peak_of(both), 20, 1);
}

TEST(PlanStore, KeepsTheMostRecentlyUsedWithinItsLimit) {
  const Scratch folder;
  const std::string third(PlanStore::kLimitPerKind.count / 3, 'x');
  for (const char* key : {"a", "b", "c"}) {
    PlanStore store{{folder.path()}};
    store.get(PlanStore::Kind::document, "a");
    store.put(PlanStore::Kind::document, key, third);
  }
  PlanStore store{{folder.path()}};
  EXPECT_TRUE(store.get(PlanStore::Kind::document, "a"));
  EXPECT_FALSE(store.get(PlanStore::Kind::document, "b"));
  EXPECT_TRUE(store.get(PlanStore::Kind::document, "c"));
}

}  // namespace
}  // namespace headroom::test
