#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "core/planner/sizes/runner.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kPool = R"(
[[runner]]
name = "gpu"
labels = ["self-hosted", "gpu"]
platform = "linux/amd64"
free = "50GB"
gpus = 2

[[runner]]
name = "x86"
labels = ["self-hosted", "x64"]
platform = "linux/amd64"
free = "100GB"
memory = "16GiB"
cpus = 4
emulates = ["linux/arm64", "linux/ppc64le"]
count = 4

[[runner]]
name = "arm"
labels = ["self-hosted", "arm64"]
platform = "linux/arm64"
free = "200GB"
memory = "64GiB"
cpus = 2
)";

class Pipelines : public testing::Test {
 protected:
  void SetUp() override {
    const TestLayer layer = noise_layer(kib(8), 1);
    const Image amd64 = make_image({layer}, kAmd64);
    const Image arm64 = make_image({layer}, kArm64);
    registry_.add("one:1", make_index({amd64}));
    registry_.add("two:1", make_index({amd64, arm64}));
    registry_.add("three:1", make_index({amd64, arm64, make_image({layer}, Platform::parse("ppc64le"))}));
    project_.write("pool.toml", kPool);
    project_.write("Dockerfile", fmt::format("ARG BASE=two\nFROM {}/$BASE:1\nRUN true\n", registry_.host()));
  }

  /// Targets c0, c1, … on these bases, each asked for on three platforms.
  void bake(const std::vector<std::string>& bases) const {
    Json::Members targets;
    for (const std::string& base : bases) {
      const std::string name = fmt::format("c{}", targets.size());
      targets.emplace_back(name,
                           Json::object({{"args", Json::object({{"BASE", base}})},
                                         {"tags", Json::array({fmt::format("{}/{}:1", registry_.host(), name)})},
                                         {"platforms", Json::array({"linux/amd64", "linux/arm64", "linux/ppc64le"})}}));
    }
    project_.write("bake.json", Json::object({{"target", Json::object(targets)}}).dump());
  }

  ProcessResult run(const std::string& format, std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"plan", "--runners=pool.toml", "--format=" + format});
    return project_.run(arguments);
  }
  Json pipeline(const std::string& format, const std::vector<std::string>& arguments) const {
    return Json::parse(run(format, arguments).out, "the pipeline");
  }
  /// As GitHub reads the lines of `$GITHUB_OUTPUT`.
  std::map<std::string, std::string> outputs(const std::vector<std::string>& arguments) const {
    const std::string text = run("github", arguments).out;
    std::map<std::string, std::string> values;
    for (const std::string_view line : split(text, '\n'))
      values[std::string{line.substr(0, line.find('='))}] = line.substr(line.find('=') + 1);
    return values;
  }
  static std::vector<Json> entries(const std::string& matrix) {
    return Json::parse(matrix, "the matrix")["include"].elements();
  }

  FakeRegistry registry_;
  Project project_;
  std::string tag_ = "--tag=" + registry_.host() + "/app:1";
};

TEST_F(Pipelines, EightComponentsGetValidPairsNativeRunnersAndOneMergeEach) {
  bake({"one", "one", "one", "two", "two", "two", "two", "three"});
  auto pushed = outputs({"--bake=bake.json", "--skip-unsupported", "--push"});
  std::map<std::string, int> placed;
  std::set<std::string> own;
  for (const Json& job : entries(pushed["matrix"])) {
    ++placed[fmt::format("{} on {} {}", job["platforms"].string(), job["runner"].strings().back(),
                         job["emulate"].string())];
    own.insert({job["digest-name"].string(), job["cache-to"].string()});
    EXPECT_THAT(job["outputs"].string(), HasSubstr("push-by-digest=true"));
    EXPECT_EQ(job["tags"].string(), "");
  }
  EXPECT_THAT(placed, ElementsAre(std::pair{"linux/amd64 on x64 ", 8}, std::pair{"linux/arm64 on arm64 ", 5},
                                  std::pair{"linux/ppc64le on x64 linux/ppc64le", 1}));
  EXPECT_EQ(own.size(), 2U * 14);
  ASSERT_EQ(entries(pushed["merges"]).size(), 8U);
  EXPECT_EQ(entries(pushed["merges"]).front()["platforms"].string(), "linux/amd64");
  EXPECT_EQ(entries(pushed["merges"]).back()["platforms"].string(), "linux/amd64,linux/arm64,linux/ppc64le");

  auto pull_request = outputs({"--bake=bake.json", "--skip-unsupported"});
  EXPECT_EQ(entries(pull_request["matrix"]).size(), 14U);
  EXPECT_THAT(pull_request["matrix"], Not(HasSubstr("push")));
  EXPECT_EQ(pull_request["has-merges"], "false");
  for (const char* format : {"gitlab", "buildkite"}) {
    EXPECT_THAT(run(format, {"--bake=bake.json", "--skip-unsupported"}).out,
                AllOf(Not(HasSubstr("push")), Not(HasSubstr("headroom merge"))));
  }
  EXPECT_EQ(run("github", {"--bake=bake.json"}).exit_code, 3);
}

TEST_F(Pipelines, MemoryCpusAndGpusChooseTheRunner) {
  const auto jobs = [&](const std::string& need) {
    return jobs_of(project_.plan({"--runners=pool.toml", kBothPlatforms, need}));
  };
  EXPECT_THAT(jobs("--cpus=1"), ElementsAre("default linux/amd64 on x86", "default linux/arm64 on arm"));
  EXPECT_THAT(jobs("--cpus=3"), ElementsAre("default linux/amd64 on x86", "default linux/arm64 on x86"));
  EXPECT_THAT(jobs_of(project_.plan({"--runners=pool.toml", "--platform=amd64", "--gpus=all"})),
              ElementsAre("default linux/amd64 on gpu"));
  EXPECT_THAT(reasons_of(project_.plan({"--runners=pool.toml", "--platform=amd64", "--memory=32GiB"})),
              AllOf(HasSubstr("on x86: 32.0 GiB of memory is needed"), HasSubstr("on gpu: its GPUs are kept")));
}

TEST_F(Pipelines, GitlabAndBuildkiteMergeAfterTheirBuilds) {
  const Json gitlab = pipeline("gitlab", {kBothPlatforms, tag_, "--push"});
  EXPECT_THAT(gitlab["merge-app"]["needs"].strings(), ElementsAre("build-app--amd64", "build-app--arm64"));
  EXPECT_THAT(gitlab["build-app--arm64"]["tags"].strings(), Contains("arm64"));
  EXPECT_THAT(gitlab["build-app--arm64"]["script"].strings().back(), HasSubstr("/app:buildcache-app--arm64"));

  const std::vector<Json> steps = pipeline("buildkite", {kBothPlatforms, tag_, "--push"})["steps"].elements();
  ASSERT_EQ(steps.size(), 3U);
  EXPECT_THAT(steps[2]["depends_on"].strings(), ElementsAre(steps[0]["key"].string(), steps[1]["key"].string()));
  EXPECT_EQ(steps[1]["agents"].dump(), R"({"queue":"self-hosted","arm64":"true"})");
}

TEST_F(Pipelines, UsersTextStaysText) {
  const std::string value = "NOTE=it's $HOME `id` \"a,b\"\nverdict=x ##[error]";
  const std::vector<std::string> arguments{"--build-arg", value, "--build-arg=PATH"};
  auto github = outputs(arguments);
  EXPECT_EQ(github.size(), 5U);
  EXPECT_EQ(github["verdict"], "fits");
  EXPECT_THAT(github["matrix"], AllOf(Not(HasSubstr("##[")), Not(HasSubstr("PATH="))));
  const std::string script =
      "docker() { printf '<%s>' \"$@\"; }; " + entries(github["matrix"]).at(0)["command"].string();
  EXPECT_THAT(run_process({{"sh", "-c", script}}).out, HasSubstr("<--build-arg=" + value + ">"));
  EXPECT_THAT(run("buildkite", arguments).out, HasSubstr(" $$HOME "));

  project_.write("Dockerfile", fmt::format("FROM {}/two:1\nRUN make | tee <b>[x](y)\n", registry_.host()));
  EXPECT_THAT(run("markdown", {}).out, HasSubstr(R"(| RUN make \| tee &#60;b&#62;\[x\](y) |)"));
}

TEST_F(Pipelines, AnEmptyMatrixAndAnOversizedOneAreHandled) {
  const std::vector<std::string> nothing{"--platform=linux/s390x", "--skip-unsupported"};
  EXPECT_EQ(outputs(nothing)["has-builds"], "false");
  EXPECT_FALSE(pipeline("gitlab", nothing)["nothing-to-build"].is_null());

  bake(std::vector<std::string>(90, "three"));
  const ProcessResult whole = run("github", {"--bake=bake.json", "--push"});
  EXPECT_EQ(whole.exit_code, 2);
  EXPECT_THAT(whole.err, AllOf(HasSubstr("270 jobs"), HasSubstr("--shard 2/2")));
  auto half = outputs({"--bake=bake.json", "--push", "--shard=2/2"});
  EXPECT_EQ(entries(half["matrix"]).size(), 135U);
  EXPECT_EQ(entries(half["merges"]).size(), 45U);
}

TEST_F(Pipelines, HostsThatCannotRunAnImageAreNamedAndAFixedArchitectureIsFound) {
  const Json pull = project_.plan({"--runners=pool.toml", "--image", registry_.host() + "/one:1"});
  EXPECT_THAT(reasons_of(pull),
              AllOf(HasSubstr("arm (linux/arm64) cannot run"), Not(HasSubstr("x86 (linux/amd64) cannot"))));
  EXPECT_THAT(jobs_of(pull), ElementsAre("pull linux/amd64 on x86"));

  project_.write("Dockerfile",
                 fmt::format("FROM {}/two:1\nRUN GOARCH=$TARGETARCH true\nRUN GOOS=linux \\\n GOARCH=amd64 true\n",
                             registry_.host()));
  EXPECT_THAT(project_.plan({"--runners=pool.toml"})["warnings"].strings(),
              ElementsAre(HasSubstr("line 3: GOARCH=amd64 fixes the architecture")));
  EXPECT_TRUE(project_.plan({"--free=1TB", "--platform=linux/amd64"})["warnings"].strings().empty());
}

TEST_F(Pipelines, KindNodesGetACopyEachAndASlowPullMissesTheDeadline) {
  // A slow link: the timed read gets at most 64 KiB every 20 ms.
  FakeRegistry slow;
  const std::string image = slow.add("large:1", make_image({slow.huge_layer(gib(8), false)}));
  const auto peak = [&](int nodes) {
    return peak_of(project_.plan({"--image", image, "--free=1TB", fmt::format("--kind-nodes={}", nodes)}));
  };
  EXPECT_NEAR(peak(2) - peak(1), 8192, 10);
  EXPECT_GE(peak(2) - peak(0), 2 * 8192);

  slow.throttle(std::chrono::milliseconds{20});
  const Json late = project_.plan({"--image", image, "--free=1TB", "--kind-nodes=2", "--deadline=300s"});
  EXPECT_EQ(late["verdict"].string(), "impossible");
  EXPECT_THAT(reasons_of(late),
              AllOf(HasSubstr("pulling 8.0 GiB at the measured rate of"), HasSubstr("the deadline is 300 s")));
  EXPECT_EQ(project_.plan({"--image", image, "--free=1TB", "--deadline=30 days"})["verdict"].string(), "fits");
}

TEST_F(Pipelines, ThisHostsEntryIsAPool) {
  const std::vector<Runner> pool = parse_pool(project_.run({"status", "--format=runner"}).out, "the entry");
  ASSERT_EQ(pool.size(), 1U);
  EXPECT_EQ(pool[0].platform, Platform::native());
  EXPECT_GT(pool[0].memory, mib(64));
}

TEST_F(Pipelines, TheExamplePoolIsValid) {
  EXPECT_EQ(load_pool(source_folder() / "examples/pipelines/runners.toml").size(), 3U);
}

}  // namespace
}  // namespace headroom::test
