#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/memory_cap.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class BuildInputs : public testing::Test {
 protected:
  /// Whether a file of the context counts in the size of a COPY.
  static bool is_copied(const std::string& path, const std::string& rules, const std::string& sources = ".",
                        const std::vector<std::string>& more = {}) {
    const Project project;
    project.write(path, std::string(mib(1).count, 'x'));
    project.write(more.empty() ? ".dockerignore" : ".containerignore", rules);
    project.write("Dockerfile", fmt::format("FROM scratch\nCOPY {} /", sources));
    std::vector<std::string> arguments{"--offline", "--free=1TB"};
    arguments.insert(arguments.end(), more.begin(), more.end());
    return project.plan(arguments)["builds"].elements().at(0)["steps"].elements().back()["size"]["expected"].bytes() >
           mib(1);
  }

  std::string refusal_of(const std::string& dockerfile, std::vector<std::string> arguments = {}) const {
    project_.write("Dockerfile", dockerfile);
    arguments.insert(arguments.begin(), {"plan", "--offline"});
    const ProcessResult result = project_.run(arguments);
    return result.exit_code == 2 ? result.err : fmt::format("exit code {}", result.exit_code);
  }

  Project project_;
};

TEST_F(BuildInputs, PatternsWorkOnCharactersAndTwoStarsHaveTheirOwnRule) {
  EXPECT_TRUE(is_copied("src/a/b.js", "src/**.js"));
  EXPECT_FALSE(is_copied("a/dir/file.txt", "a**/*.txt"));
  EXPECT_FALSE(is_copied("a/b.js", "**.js"));
  EXPECT_TRUE(is_copied("café", "", "caf?"));
  EXPECT_FALSE(is_copied("café", "caf[à-ê]"));
  EXPECT_FALSE(is_copied("caf\xe9", "caf?"));
  EXPECT_FALSE(is_copied("logs/a.log", "**/*.log\n!logs"));
  EXPECT_FALSE(is_copied("a/b/c.go", "", "**/*.go"));
  EXPECT_TRUE(is_copied("a/b/c.go", "", "--parents **/*.go"));
  EXPECT_FALSE(is_copied("a/b/c.go", "", "--exclude=b a"));
  EXPECT_FALSE(is_copied("a", "a", ".", {"--engine=podman"}));
}

TEST_F(BuildInputs, MalformedPatternsAreErrors) {
  EXPECT_THAT(refusal_of("FROM scratch\nCOPY [x-] /"), HasSubstr("line 2: \"[x-]\" is a malformed pattern"));
  for (const std::string rule : {"[x-]", "a[", "bin\\Release", "!"}) {
    project_.write(".dockerignore", "# first\n\n" + rule);
    EXPECT_THAT(refusal_of("FROM scratch\nCOPY . /"), HasSubstr(".dockerignore, line 3: ")) << rule;
  }
}

TEST_F(BuildInputs, InstructionsThatBuildKitRefusesAreErrors) {
  EXPECT_THAT(refusal_of("FROM scratch\nENV PATH"), HasSubstr("line 2: ENV PATH has no value"));
  EXPECT_THAT(refusal_of("FROM scratch\nCOPY --doit=true f /"), HasSubstr("line 2: COPY has no flag --doit"));
}

TEST_F(BuildInputs, ALongChainIsALimitAndOnlyACircleIsACircle) {
  std::string chain = "FROM scratch AS s0\n";
  for (int i = 1; i < 4900; ++i) chain += fmt::format("FROM s{} AS s{}\n", i - 1, i);
  EXPECT_THAT(refusal_of(chain), HasSubstr("more stages than the limit of 500"));
  project_.write("bake.json",
                 R"({"target": {"a": {"contexts": {"x": "target:b"}}, "b": {"contexts": {"x": "target:a"}}}})");
  EXPECT_THAT(refusal_of("FROM x", {"--bake=bake.json"}), HasSubstr("in a circle"));
}

TEST_F(BuildInputs, DeepTomlIsRefused) {
  for (const std::string& text :
       {repeated("a.", 100'000) + "a = 1", "[" + repeated("'é' . \"\\\"\".", 50'000) + "a]"}) {
    project_.write("pool.toml", "\n" + text);
    EXPECT_THAT(refusal_of("FROM scratch", {"--runners=pool.toml"}),
                HasSubstr(":2: a key has more parts than the limit of 64"));
  }
  project_.write("pool.toml", "a = " + repeated("[", 100'000));
  EXPECT_THAT(refusal_of("FROM scratch", {"--runners=pool.toml"}), HasSubstr("not valid TOML"));
}

TEST_F(BuildInputs, TheDefaultPlatformIsDockersAlone) {
  project_.write("Dockerfile", "FROM scratch");
  const auto platform_with = [&](const std::string& flag) {
    Invocation plan = project_.invocation({"plan", "--json", "--offline", "--free=1TB", flag});
    plan.environment["DOCKER_DEFAULT_PLATFORM"] = "linux/s390x";
    return Json::parse(run_process(plan).out, "the plan")["builds"].elements().at(0)["platform"].string();
  };
  EXPECT_EQ(platform_with("--push"), "linux/s390x");
  EXPECT_EQ(platform_with("--image=127.0.0.1:1/a"), "linux/s390x");
  EXPECT_EQ(platform_with("--platform=linux/riscv64"), "linux/riscv64");
  EXPECT_EQ(platform_with("--engine=podman"), to_string(Platform::native()));
}

TEST_F(BuildInputs, ListsOfCachesAndUncachedStagesReachTheJobs) {
  project_.write("Dockerfile", "FROM scratch");
  const Json job = project_
                       .plan({"--offline", "--free=1TB", "--format=github", "--no-cache-filter=a,b",
                              "--cache-from=127.0.0.1:1/a:1,127.0.0.1:1/b:1"})["matrix"]["include"]
                       .elements()
                       .at(0);
  EXPECT_THAT(job["cache-from"].string(), testing::ContainsRegex("ref=127.0.0.1:1/a:1-.*\n.*ref=127.0.0.1:1/b:1-"));
  EXPECT_EQ(job["no-cache-filters"].string(), "\"a,b\",");
}

}  // namespace
}  // namespace headroom::test
