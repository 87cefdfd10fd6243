#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class CiFormats : public testing::Test {
 protected:
  CiFormats() { project_.write("Dockerfile", "FROM scratch\nCOPY Dockerfile /\n"); }

  std::string print(const std::string& format, std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), {"plan", "--offline", "--free=1GB", "--format=" + format});
    const ProcessResult result = project_.run(arguments);
    EXPECT_EQ(result.exit_code, 0) << result.err;
    return result.out;
  }
  Json entry(std::vector<std::string> arguments) const {
    arguments.emplace_back("--json");
    return Json::parse(print("github", arguments), "the outputs")["matrix"]["include"].elements().at(0);
  }

  Project project_;
};

TEST_F(CiFormats, GithubsOutputsHoldNoPartOfAnImagesNameAndReadTheSame) {
  std::vector<std::string> arguments{"--push",
                                     "--tag=127.0.0.1:5999/acme-inc/nginx:1",
                                     "--tag=127.0.0.1:5999/true/u0023:1",
                                     "--cache-from=127.0.0.1:5999/cachekeeper/cache",
                                     "--label=source=https://example.com/Acme-Inc/x\nginx ##[",
                                     "--build-arg=KEY=xnginx9token"};
  const std::string text = print("github", arguments);
  for (const char* secret : {"127.0.0.1", "acme", "Acme-Inc", "/nginx", "nginx--", "cachekeeper"})
    EXPECT_THAT(text, Not(HasSubstr(secret)));
  EXPECT_THAT(text, HasSubstr("KEY=xnginx9token")) << "GitHub must still see a true secret";

  arguments.emplace_back("--json");
  const Json plain = Json::parse(print("github", arguments), "the outputs");
  const std::vector<std::string_view> lines = split(text, '\n');
  ASSERT_EQ(lines.size(), 5U);
  for (const std::string_view line : {lines[3], lines[4]}) {
    const std::size_t equals = line.find('=');
    EXPECT_EQ(Json::parse(line.substr(equals + 1), "a matrix").dump(), plain[line.substr(0, equals)].dump());
  }
}

TEST_F(CiFormats, TheMatrixHasEachFlagAsTheBuildActionReadsIt) {
  project_.write("npmrc", "");
  const Json job =
      entry({"--no-cache", "--pull", "--label=a=1,2", R"(--label=b="x")", "--annotation=index:c=3",
             "--attest=type=sbom,generator=own", "--provenance=mode=max", "--sbom=true", "--secret=id=a,env=A",
             "--secret=type=env,id=b,src=B", "--secret=id=C", "--secret=id=d,source=d.txt", "--secret=id=npmrc",
             "--ssh=default", "--ssh=two=a,b", "--network=host", "--add-host=db:10.0.0.1", "--allow=network.host",
             R"(--output=type=image,"annotation.note=a, b")"});
  EXPECT_TRUE(job["no-cache"].boolean() && job["pull"].boolean());
  EXPECT_FALSE(job["use-command"].boolean());
  for (const auto& [input, value] :
       std::map<std::string, std::string>{{"labels", "a=1,2\n\"b=\"\"x\"\"\""},
                                          {"annotations", "index:c=3"},
                                          {"attests", "type=sbom,generator=own"},
                                          {"provenance", "mode=max"},
                                          {"sbom", "true"},
                                          {"secret-envs", "a=A\nb=B\nC=C"},
                                          {"secret-files", "d=d.txt\nnpmrc=npmrc"},
                                          {"ssh", "default\n\"two=a,b\","},
                                          {"network", "host"},
                                          {"add-hosts", "db:10.0.0.1"},
                                          {"allow", "network.host"},
                                          {"outputs", R"(type=image,"annotation.note=a, b")"}})
    EXPECT_EQ(job[input].string(), value) << input;

  const std::string example = read_file(source_folder() / "examples/pipelines/github.yml").value();
  for (const auto& [key, value] : job.members())
    EXPECT_TRUE(key == "name" || key == "need" || example.find("matrix." + key) != std::string::npos) << key;

  // The action refuses an empty value for these.
  EXPECT_THAT(entry({}).dump(), HasSubstr(R"("no-cache":false,"pull":false)"));
}

TEST_F(CiFormats, WhatTheBuildActionCannotTakeGoesByTheCommand) {
  project_.write("bake.json", R"({"target": {"app": {}}})");
  for (const char* argument : {"--bake=bake.json", "--image=127.0.0.1:5999/app:1", "--build-arg=A=ends ",
                               "--output=type=image,\"annotation.a=two\nlines\""})
    EXPECT_TRUE(entry({argument})["use-command"].boolean()) << argument;
  EXPECT_THAT(entry({"--bake=bake.json", "--ssh=default"})["command"].string(), HasSubstr(" --allow=ssh "));
}

TEST_F(CiFormats, AMatrixThatEscapesWouldMakeTooLargeIsWrittenPlainly) {
  const std::string name(200, 'n');
  Json::Members targets;
  for (int i = 0; i < 256; ++i)
    targets.emplace_back("t" + std::to_string(i), Json::object({{"tags", Json::array({"127.0.0.1:5999/" + name})}}));
  project_.write("bake.json", Json::object({{"target", Json::object(targets)}}).dump());
  EXPECT_THAT(print("github", {"--bake=bake.json", "--push"}), HasSubstr(name));
}

TEST_F(CiFormats, ANetworkThatBakeWouldDropIsRefused) {
  project_.write("bake.json", R"({"target": {"default": {}}})");
  const ProcessResult result =
      project_.run({"plan", "--offline", "--free=1GB", "--format=github", "--bake=bake.json", "--network=none"});
  EXPECT_EQ(result.exit_code, 2);
  EXPECT_THAT(result.err, HasSubstr("set network in the bake file"));
}

TEST_F(CiFormats, OnlyGitlabsHostedRunnersGetAnImageAndAnEngine) {
  const auto has_docker = [](const Json& job) {
    return job["image"].string().starts_with("docker:") &&
           job["services"].elements().at(0)["name"].string().ends_with("-dind");
  };
  const Json hosted = Json::parse(print("gitlab", {}), "the pipeline");
  EXPECT_TRUE(has_docker(hosted["default"]));
  EXPECT_EQ(hosted["variables"].dump(), R"({"DOCKER_TLS_CERTDIR":"/certs"})");

  Invocation on_own_runner =
      project_.invocation({"plan", "--offline", "--free=1GB", "--format=gitlab", kBothPlatforms});
  on_own_runner.environment.emplace("CI_RUNNER_TAGS", "[]");
  const Json own = Json::parse(run_process(on_own_runner).out, "the pipeline");
  EXPECT_THAT(own.dump(), AllOf(HasSubstr("script"), Not(HasSubstr("docker:29")))) << "the runner's own image stays";

  project_.write("pool.toml",
                 "runner = [{name = 'own', platform = 'linux/amd64', free = '1GB'},\n"
                 "{name = 'saas-linux-large-arm64', platform = 'linux/arm64', free = '1GB'}]");
  const Json mixed = Json::parse(print("gitlab", {"--runners=pool.toml", kBothPlatforms}), "the pipeline");
  EXPECT_TRUE(has_docker(mixed["build-default--arm64"]));
  EXPECT_THAT(mixed["build-default--amd64"].dump(), AllOf(HasSubstr("script"), Not(HasSubstr("services"))));
  EXPECT_TRUE(mixed["default"].is_null());
}

}  // namespace
}  // namespace headroom::test
