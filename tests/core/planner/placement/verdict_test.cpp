#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr Bytes gigabytes(std::uint64_t count) { return {count * 1'000'000'000}; }

class Verdicts : public testing::Test {
 protected:
  void from(const Image& base, const std::string& steps = {}) {
    project_.write("Dockerfile", fmt::format("# A comment.\nFROM {}\n{}", registry_.add("base:1", base), steps));
  }

  FakeRegistry registry_;
  Project project_;
};

TEST_F(Verdicts, TwoLargeBasesFitSplitOrAreImpossibleByWhatIsFree) {
  from(make_index({make_image({registry_.huge_layer(gigabytes(27), true)}, kAmd64),
                   make_image({registry_.huge_layer(gigabytes(32), true)}, kArm64)}));
  const Json split = project_.plan({kBothPlatforms, "--free", "42GB"});
  EXPECT_EQ(split["verdict"].string(), "split");
  EXPECT_THAT(jobs_of(split), ElementsAre("default linux/amd64 on a linux/amd64 runner",
                                          "default linux/arm64 on a linux/arm64 runner"));
  EXPECT_NEAR(split["builds"].elements().at(1)["bases"].elements().at(0)["unpacked"].number(), 32e9, 5e6);

  const Json impossible = project_.plan({kBothPlatforms, "--free", "30GB"});
  EXPECT_EQ(impossible["verdict"].string(), "impossible");
  EXPECT_THAT(reasons_of(impossible), testing::ContainsRegex("linux/arm64 does not fit[^\n]* 2\\.[0-9] GiB short"));
  EXPECT_THAT(reasons_of(impossible), Not(HasSubstr("linux/amd64 does not fit")));

  EXPECT_EQ(project_.plan({kBothPlatforms, "--free", "80GB"})["verdict"].string(), "fits");
}

TEST_F(Verdicts, ABaseThatLacksAPlatformIsImpossibleOrSkipped) {
  const Image amd64 = make_image({noise_layer(kib(8), 1)}, kAmd64);
  for (const Image& base : {make_index({amd64}), amd64}) {
    from(base);
    const Json plan = project_.plan({kBothPlatforms, "--free", "1TB"});
    EXPECT_EQ(plan["verdict"].string(), "impossible");
    EXPECT_THAT(reasons_of(plan),
                HasSubstr(fmt::format("line 2: {}/base:1 has no linux/arm64, only linux/amd64", registry_.host())));

    const Json skipping = project_.plan({kBothPlatforms, "--free=1TB", "--skip-unsupported", "--format=github"});
    ASSERT_EQ(skipping["matrix"]["include"].elements().size(), 1U);
    EXPECT_EQ(skipping["matrix"]["include"].elements()[0]["platforms"].string(), "linux/amd64");
    EXPECT_THAT(project_.run({"plan", kBothPlatforms, "--free=1TB", "--skip-unsupported"}).err,
                HasSubstr("skipping default for linux/arm64"));
  }
}

TEST_F(Verdicts, IncompressibleLayersCountTwiceWhereBlobsStay) {
  const auto layer = [&] { return registry_.huge_layer(gigabytes(4), false); };
  const std::string image = registry_.add("model:1", make_image({layer(), layer(), layer()}));
  const Json plan = project_.plan({"--image", image, "--free", "20GB", "--engine", "containerd"});
  EXPECT_EQ(plan["verdict"].string(), "impossible");
  EXPECT_NEAR(plan["peak"]["expected"].number(), 24e9, 0.1e9);
  EXPECT_EQ(project_.plan({"--image", image, "--free", "20GB", "--engine", "classic"})["verdict"].string(), "fits");
  EXPECT_LT(registry_.blob_bytes_sent(), gigabytes(12).scaled(0.01));
}

TEST_F(Verdicts, InodesCanBeTheLimit) {
  std::vector<File> files(2000);
  for (std::size_t i = 0; i < files.size(); ++i) files[i] = {std::to_string(i), "x"};
  from(make_image({make_layer(files)}));
  EXPECT_THAT(reasons_of(project_.plan({"--free=1TB", "--free-inodes=1000"})),
              HasSubstr("inodes are needed and 1000 are available"));
}

TEST_F(Verdicts, APlatformWithoutAnEmulatorNeedsItsOwnRunnerOnlyIfItRuns) {
  const std::vector<std::string> arguments{"--platform=linux/amd64,linux/arm64", "--free=1TB", "--emulates=none"};
  from(two_platform_image(kib(8)), "COPY Dockerfile /");
  EXPECT_EQ(project_.plan(arguments)["verdict"].string(), "fits");
  from(two_platform_image(kib(8)), "RUN true");
  EXPECT_THAT(reasons_of(project_.plan(arguments)), HasSubstr("no emulator runs"));
  EXPECT_EQ(project_.plan(arguments)["verdict"].string(), "split");
  EXPECT_EQ(project_.plan({kBothPlatforms, "--free=1TB", "--emulates=amd64,arm64"})["verdict"].string(), "fits");
}

TEST_F(Verdicts, PlatformsThatEachFitHereUnderAnEmulatorAreSplit) {
  // A native runner would unpack its result too, and so could not take the larger one.
  for (const Platform& platform : {kAmd64, kArm64})
    project_.write(platform.architecture, std::string(mib(platform == Platform::native() ? 12 : 20).count, 'x'));
  from(two_platform_image(kib(8)), "ARG TARGETARCH\nCOPY $TARGETARCH /\nRUN true");
  const Json plan = project_.plan({kBothPlatforms, "--emulates=amd64,arm64", "--free=50MiB"});
  EXPECT_EQ(plan["verdict"].string(), "split") << reasons_of(plan);
  EXPECT_THAT(reasons_of(plan), HasSubstr("under an emulator"));
}

TEST_F(Verdicts, TheClassicStoreBuildsOnePlatformAtATime) {
  from(two_platform_image(kib(8)));
  EXPECT_EQ(project_.plan({kBothPlatforms, "--free=1TB", "--engine=classic"})["verdict"].string(), "split");
}

TEST_F(Verdicts, AnAssumedSizeNeverMakesABuildImpossible) {
  from(two_platform_image(kib(8)), "RUN npm ci");
  const Json tight = project_.plan({"--free=100MB"});
  EXPECT_EQ(tight["verdict"].string(), "unknown");
  EXPECT_THAT(reasons_of(tight), AllOf(HasSubstr("hangs on an assumption"), HasSubstr("line 3")));
  EXPECT_FALSE(project_.plan({"--free=1TB"})["hangs_on_assumption"].boolean());

  const auto jobs = [&](const std::string& free) {
    return project_.plan({kBothPlatforms, "--emulates=amd64,arm64", "--format=github", free})["matrix"]["include"]
        .elements()
        .size();
  };
  EXPECT_EQ(jobs("--free=1TB"), 1U);
  EXPECT_EQ(jobs("--free=8GB"), 2U);
}

TEST_F(Verdicts, ASilentRegistryGivesUnknownAndAJobForEachPlatform) {
  const std::string gone = FakeRegistry{}.host();
  project_.write("Dockerfile", fmt::format("FROM {}/base:1\n", gone));
  const Json plan = project_.plan({kBothPlatforms, "--free=1TB"});
  EXPECT_EQ(plan["verdict"].string(), "unknown");
  EXPECT_THAT(reasons_of(plan), HasSubstr(gone));
  EXPECT_TRUE(plan["peak"]["high"].is_null());
  EXPECT_EQ(jobs_of(plan).size(), 2U);
}

TEST_F(Verdicts, ImpossibleOutranksUnknown) {
  from(make_image({noise_layer(mib(4), 1)}), fmt::format("COPY --from={}/absent:1 / /", registry_.host()));
  EXPECT_EQ(project_.plan({"--free=1GB"})["verdict"].string(), "unknown");
  EXPECT_EQ(project_.plan({"--free=5MB"})["verdict"].string(), "impossible");
}

TEST_F(Verdicts, OfflineListsBasesAndHasSizesOnlyFromEarlierPlans) {
  const TestLayer layer = noise_layer(mib(1), 1);
  from(make_image({layer}));
  const auto base = [&] {
    return project_.plan({"--free=1TB", "--offline"})["builds"].elements().at(0)["bases"].elements().at(0);
  };
  EXPECT_EQ(base()["ref"].string(), registry_.host() + "/base:1");
  EXPECT_TRUE(base()["unpacked"].is_null());
  EXPECT_TRUE(registry_.take_requests().empty());

  project_.plan({"--free=1TB"});
  registry_.take_requests();
  EXPECT_EQ(base()["unpacked"].bytes(), layer.tar_size);
  EXPECT_TRUE(registry_.take_requests().empty());
}

TEST_F(Verdicts, ASecondPlanOnlyChecksTheTag) {
  from(two_platform_image(mib(1)));
  const Json first = project_.plan({kBothPlatforms, "--free=1TB"});
  registry_.take_requests();
  EXPECT_EQ(project_.plan({kBothPlatforms, "--free=1TB"}).dump(), first.dump());
  const std::vector<FakeRegistry::Request> requests = registry_.take_requests();
  ASSERT_EQ(requests.size(), 1U);
  EXPECT_EQ(requests[0].method, "HEAD");

  from(two_platform_image(mib(2)));
  EXPECT_GT(peak_of(project_.plan({kBothPlatforms, "--free=1TB"})), peak_of(first) + 3);
}

TEST_F(Verdicts, APlanNeedsNoStateFolderAndSurvivesADamagedCache) {
  from(two_platform_image(kib(8)));
  const Headroom stateless{{}, project_.write("file", "") / "state"};
  EXPECT_EQ(stateless.json({"plan", project_.path(), "--free=1TB"})["verdict"].string(), "fits");
  put(project_.headroom().state() / "plans.db", noise(kib(8), 1));
  EXPECT_EQ(project_.plan({"--free=1TB"})["verdict"].string(), "fits");
}

TEST_F(Verdicts, BadInputGetsOneMessageAndItsExitCode) {
  const auto expect = [&](const std::vector<std::string>& arguments, int code, const std::string& text) {
    const ProcessResult result = project_.run(arguments);
    EXPECT_EQ(result.exit_code, code) << result.err;
    EXPECT_THAT(result.err, HasSubstr(text));
    EXPECT_EQ(std::ranges::count(result.err, '\n'), 1);
    EXPECT_EQ(result.out, "");
  };
  expect({"plan", "--free=1G"}, 2, "there is no Dockerfile at Dockerfile");
  const Blob broken = make_blob(media_type::kOciManifest, R"({"config": 3})");
  from({broken.descriptor, {broken}});
  expect({"plan", "--free=1G"}, 1, "the manifest of " + registry_.host());
  expect({"plan", "--free=lots"}, 2, "--free");
  expect({"plan", "--free=1G", "--platform=amd46"}, 2, "\"amd46\" is not a platform");
  expect({"plan", "--free=1G", "--target=absent"}, 2, "has no stage \"absent\"");
  expect({"plan", "--format=github"}, 2, "--runners FILE, or --free SIZE");
  expect({"plan", "--free=1G", "--history=Dockerfile"}, 2, "the history Dockerfile cannot be used");
  project_.write("pool.toml", "[[runner]]\nlabels = [\"a\"]\nplatform = \"linux/amd64\"\nfre = \"1G\"\n");
  expect({"plan", "--runners=pool.toml"}, 2, "fre");
}

TEST_F(Verdicts, AnEngineThatDoesNotAnswerGivesUnknown) {
  const Project project{fmt::format("[[source]]\nkind = 'docker'\nhost = '{}/dead.sock'\n", project_.path().native())};
  // Larger than any disk, and a plain tar: gzip of this size would take thousands of samples.
  const VirtualBlob zeros{gib(1 << 20), [](std::uint64_t, std::size_t length) { return std::string(length, '\0'); }};
  const std::string image = registry_.add("huge:1", make_image({registry_.serve_layer(zeros, zeros.size)}));
  ASSERT_EQ(project_.plan({"--image", image})["verdict"].string(), "impossible");

  const Json plan = project.plan({"--image", image});
  EXPECT_EQ(plan["verdict"].string(), "unknown");
  EXPECT_THAT(reasons_of(plan), HasSubstr("dead.sock"));
}

TEST(RegistryClient, GoesThroughTheProxyWithWhatTheCredentialHelperGives) {
  FakeRegistry proxy{[](FakeRegistry::Request& request) -> std::optional<HttpResponse> {
    if (!request.target.starts_with("http://registry.invalid/")) return HttpResponse{403};
    request.target.erase(0, request.target.find("/v2/"));
    if (request.header("authorization") == "Basic bWU6c2VjcmV0") return std::nullopt;
    return HttpResponse{401, {{"WWW-Authenticate", "Basic realm=x"}}};
  }};
  proxy.add("base:1", make_image({noise_layer(kib(8), 1)}));
  const Project project{"[[registry]]\nhost = 'registry.invalid'\ninsecure = true\n"};
  const Path helper = project.write("docker-credential-test", R"sh(#!/bin/sh
[ "$1 $(cat)" = "get registry.invalid" ] && echo '{"Username": "me", "Secret": "secret"}')sh");
  permissions(helper, std::filesystem::perms::owner_all);

  Invocation plan = project.invocation({"plan", "--free=1TB", "--image=registry.invalid/base:1"});
  for (const char* name : {"http_proxy", "HTTP_PROXY", "https_proxy"})
    plan.environment[name] = "http://" + proxy.host();
  for (const char* name : {"no_proxy", "NO_PROXY"}) plan.environment[name] = "other.invalid";
  plan.environment["PATH"] = project.path().native() + ":/usr/bin:/bin";
  EXPECT_THAT(run_process(plan).out, AllOf(HasSubstr("Verdict: unknown"), HasSubstr("docker login registry.invalid")));
  put(Path{plan.environment["DOCKER_CONFIG"]} / "config.json",
      R"({"credsStore": "absent", "credHelpers": {"registry.invalid": "test"}})");
  EXPECT_THAT(run_process(plan).out, HasSubstr("Verdict: fits"));
}

TEST(Example, TwoPlatformsFitApartInSixtyMegabytes) {
  const Scratch base;
  const Path example = source_folder() / "examples/two-platform";
  ASSERT_EQ(run_process({{example / "make-base", base.path()}}).exit_code, 0);
  const Json plan =
      Project{}.plan({example, kBothPlatforms, "--build-context=base=oci-layout://" + base.path().native(),
                      "--free=60MB", "--offline"});
  EXPECT_EQ(plan["verdict"].string(), "split") << reasons_of(plan);
}

}  // namespace
}  // namespace headroom::test
