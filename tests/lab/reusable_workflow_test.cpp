#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/action_trial.h"
#include "tests/support/planning.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Other people's actions cannot be fetched in a lab, so each is a script here that does what the workflow relies on.
const std::map<std::string, std::string> kStandIns{
    {"actions/checkout@v6", R"(sh(`cp -r /opt/lab/action ${input("path")}`))"},  // act checks out the project itself.
    {"docker/login-action@v4",
     R"(console.log(`login ${input("registry")} ${input("username")} ${input("password").length}`))"},
    {"docker/setup-qemu-action@v4", R"(throw new Error("no job needs an emulator"))"},
    {"docker/setup-buildx-action@v4",
     R"(sh(`docker buildx create --name b${process.pid} --driver remote tcp://127.0.0.1:1234`);
                                         core.exportVariable("BUILDX_BUILDER", `b${process.pid}`))"},
    {"actions/github-script@v8", R"(process.env.ACTIONS_RUNTIME_TOKEN = "for-actions"; eval(input("script")))"},
    {"actions/upload-artifact@v7",
     R"(sh(`mkdir -p ~/kept/${input("name")}; cp ${input("path")} ~/kept/${input("name")}`))"},
    {"actions/download-artifact@v8",
     R"(sh(`mkdir ${input("path")}; cp ~/kept/${input("pattern")}/* ${input("path")}`))"}};

constexpr std::string_view kToolkit = R"(
const input = (name) => process.env["INPUT_" + name.toUpperCase()];
const sh = (line) => require("child_process").execSync(line, {stdio: "inherit"});
const core = {exportVariable: (name, value) => require("fs").appendFileSync(process.env.GITHUB_ENV, `${name}=${value}\n`)};
)";

/// Both calls have jobs of the same names.
constexpr std::string_view kCaller = R"(name: CI
on: push
jobs:
  dockerfile:
    uses: ./.github/workflows/build.yml
    with:
      context: my app
      tags: {0}/acme/app:1, {0}/acme/app:latest
      labels: note=it's $(not) `run`, "ever"
      options: |
        --no-cache
        --pull
      build-args: ACTIONS_RUNTIME_TOKEN
      push: true
      registry: {0}
      release: {1}
    secrets:
      username: acme
      password: sesame
  bake:
    uses: ./.github/workflows/build.yml
    with:
      bake: docker-bake.hcl
      variables: REGISTRY={0}
      options: --no-cache
      push: true
      registry: 127.0.0.1:1
    secrets:
      variables: GIVEN=hush-hush
)";

constexpr std::string_view kBakeFile = R"(
variable "REGISTRY" {}
variable "GIVEN" {}
variable "TAGS" { default = "baked" }
target "default" {
  context = "my app"
  args = {ACTIONS_RUNTIME_TOKEN = GIVEN}
  platforms = ["linux/amd64", "linux/arm64"]
  tags = ["${REGISTRY}/acme/app:${TAGS}"]
}
)";

/// Returns act's options that put them in the real ones' place.
std::string install_stand_ins(const HostedRunner& runner) {
  std::string options;
  for (const auto& [name, script] : kStandIns) {
    const Path folder = Path{"/opt/lab/stand-ins"} / name;
    put(runner.outside(folder / "action.yml"), "runs: {using: node24, main: main.js}\n");
    put(runner.outside(folder / "main.js"), std::string{kToolkit} + script);
    options += fmt::format(" --local-repository {}={}", name, folder.native());
  }
  return options;
}

TEST(ReusableWorkflowThroughAct, PublishesADockerfileAndABakeFileOnCurrentDockerWithBuildkitd) {
  const LabRegistry registry;
  const ReleaseServer releases;
  // act does not tell a job which repository its workflow is from, so the default address has an empty name there.
  create_directory_symlink(Path{"acme/headroom/releases"}, releases.folder() / "releases");
  const Scratch builder;
  const Process buildkitd{{{"buildkitd", "--config", put(builder / "none.toml", ""), "--root", builder / "root",
                            "--addr=tcp://127.0.0.1:1234", "--otel-socket-path", builder / "otel.sock",
                            "--containerd-worker=false", "--oci-worker-net=host"}}};
  const HostedRunner runner{HostedRunner::Layout::large};
  const Workflows workflows{runner};
  const std::string pool = "examples/pipelines/github-runners.toml";
  put(runner.outside("/opt/lab/action") / pool, read_file(source_folder() / pool).value());

  const std::string base = push(two_platform_image(mib(1)), registry.host() + "/acme/base:1");
  workflows.add(
      "my app/Dockerfile",
      fmt::format("FROM {}\nARG ACTIONS_RUNTIME_TOKEN\nLABEL given=$ACTIONS_RUNTIME_TOKEN\nCOPY . /\n", base));
  workflows.add("docker-bake.hcl", std::string{kBakeFile});
  workflows.add(".github/workflows/build.yml", read_file(source_folder() / ".github/workflows/build.yml").value());
  workflows.add(".github/workflows/ci.yml",
                fmt::format(fmt::runtime(kCaller), registry.host(),
                            ReleaseServer::url() + "/" + Path{ReleaseServer::asset()}.parent_path().native()));
  Invocation act = runner.step(
      "cd project; ACT_DISABLE_VERSION_CHECK=1 BUILDKIT_PROGRESS=plain act push --workflows .github/workflows/ci.yml "
      "--action-offline-mode "
      "--platform ubuntu-24.04=-self-hosted --platform ubuntu-24.04-arm=-self-hosted --no-cache-server "
      "--env GITHUB_REPOSITORY=acme/app --env GITHUB_SERVER_URL=" +
      ReleaseServer::url() + install_stand_ins(runner) + " 2>&1");
  act.timeout = std::chrono::minutes{10};
  const ProcessResult run = run_process(act);
  ASSERT_EQ(run.exit_code, 0) << run.out << run.err;
  EXPECT_THAT(run.out, AllOf(HasSubstr("login " + registry.host()), Not(HasSubstr("login 127.0.0.1:1 ")),
                             HasSubstr("by the plan of its build"), Not(HasSubstr("goes on without headroom"))));

  const auto labels = [&](const std::string& tag, const std::string& architecture) {
    const Json image = Json::parse(registry.run({"--override-arch", architecture, "inspect", "--tls-verify=false",
                                                 fmt::format("docker://{}/acme/app:{}", registry.host(), tag)}),
                                   "the image");
    EXPECT_EQ(image["Architecture"].string(), architecture);
    return image["Labels"].dump();
  };
  const std::string expected = R"({"given":"for-actions","note":"it's $(not) `run`, \"ever\""})";
  EXPECT_EQ(labels("1", "amd64"), expected);
  EXPECT_EQ(labels("latest", "arm64"), expected);
  for (const char* architecture : {"amd64", "arm64"})
    EXPECT_EQ(labels("baked", architecture), R"({"given":"hush-hush"})");
}

}  // namespace
}  // namespace headroom::test
