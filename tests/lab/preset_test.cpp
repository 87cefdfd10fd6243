#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/docker_host.h"
#include "tests/support/hosted_runner.h"

namespace headroom::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::UnorderedElementsAre;

/// One story, as each private root takes seconds to boot.
class Preset : public testing::Test {
 protected:
  ProcessResult prune(const std::string& options, const std::string& environment = "github-hosted") const {
    return run_process(runner.step("sudo headroom prune --preset github-hosted " + options, environment));
  }

  Json prune_for(Bytes more, const std::string& options = {}, int exit_code = 0) const {
    const ProcessResult result = prune(fmt::format("--json --free {} {}", (runner.available() + more).count, options));
    EXPECT_EQ(result.exit_code, exit_code) << result.err;
    EXPECT_EQ(result.err, "");
    return Json::parse(result.out, "the report");
  }

  std::string pull(const std::string& name, std::uint64_t seed) const {
    std::string image = push(make_image({noise_layer(megabytes(2), seed)}), registry.host() + "/" + name);
    runner.run({"docker", "pull", image});
    return image;
  }

  bool has(const std::string& image) const {
    return runner.try_run({"docker", "image", "inspect", image}).exit_code == 0;
  }

  void expect_refusal(const ProcessResult& result, const std::string& why) const {
    EXPECT_EQ(result.exit_code, 2);
    EXPECT_THAT(result.err, HasSubstr(why));
    EXPECT_THAT(runner.missing(), IsEmpty());
  }

  void refuses_elsewhere() const {
    expect_refusal(prune("--free 100%", "self-hosted"), "RUNNER_ENVIRONMENT is self-hosted");
    expect_refusal(runner.try_run({"headroom", "prune", "--preset", "github-hosted", "--free", "100%"}),
                   "RUNNER_ENVIRONMENT is not set");
    expect_refusal(prune("--free 100% --keep dotnet,andriod"), "\"andriod\" is no toolchain; use one of android, ");

    runner.run({"mv", "/etc/environment", "/etc/environment.off"});
    expect_refusal(prune("--free 100%"), "names no ImageOS");
    put(runner.outside("/root/own.toml"), "discover = false\n[[source]]\nkind = 'toolchain'\nname = 'swift'\n");
    EXPECT_THAT(runner.try_run({"headroom", "--config=/root/own.toml", "prune", "--free=100%"}).err,
                HasSubstr("names no ImageOS"));
    EXPECT_THAT(runner.missing(), IsEmpty());
    runner.run({"mv", "/etc/environment.off", "/etc/environment"});
  }

  LabRegistry registry;
  HostedRunner runner{HostedRunner::Layout::small, DockerStore::containerd};
};

TEST_F(Preset, TakesJustEnoughAndSparesWhatTheJobHasOrKeeps) {
  const std::string preinstalled = pull("preinstalled:1", 1);
  runner.reboot();
  const std::string of_an_action = pull("action:1", 2);
  refuses_elsewhere();

  EXPECT_THAT(prune("--free 100MB").out, HasSubstr("Nothing to remove.\n/ has "));
  EXPECT_THAT(names_in(prune_for(megabytes(150), "--dry-run")["removed"]),
              UnorderedElementsAre("/usr/local/lib/android", "/usr/local/.ghcup"));
  EXPECT_THAT(runner.missing(), IsEmpty());

  const Json first = prune_for(megabytes(60), "--keep Android");
  EXPECT_THAT(runner.missing(), ElementsAre("/usr/local/.ghcup"));
  EXPECT_NEAR(first["freed_bytes"].bytes().real(), first["planned_bytes"].bytes().real(), mib(1).real());

  // Whatever the job has run or is in stays, however much is asked for.
  output_of(runner.step("sh /opt/hostedtoolcache/Python/3.13.0/x64/bin/tool"));
  runner.run({"systemd-run", "--working-directory=/usr/share/swift/lib", "--service-type=exec", "sleep", "600"});
  runner.run({"headroom", "pin", "julia"});
  // So does what a setup action has only put on the PATH, and a scratch folder within min_age.
  const std::string java = "/opt/hostedtoolcache/Java_Temurin";
  runner.run({"ln", "-s", "/usr/lib/jvm/temurin-17-jdk-amd64", java});
  runner.run({"systemd-run", fmt::format("--setenv=PATH={}/bin:/usr/share/dotnet/bin", java), "--service-type=exec",
              "sleep", "600"});
  const Path scratch = put(runner.outside("/srv/scratch/fresh"), "x");
  put(runner.outside("/etc/headroom/config.toml"), "[[source]]\nkind = 'directory'\npath = '/srv/scratch/*'\n");
  prune_for(gib(1), "--keep 'android, rust' --keep gcloud", 3);
  EXPECT_THAT(runner.missing(), ElementsAre("/usr/local/.ghcup", "/usr/share/dotnet", HasSubstr("CodeQL"),
                                            "/opt/hostedtoolcache/Python/3.12.0/x64"));
  EXPECT_FALSE(exists(runner.outside("/opt/hostedtoolcache/Python/3.12.0/x64.complete")));
  EXPECT_TRUE(exists(runner.outside("/opt/hostedtoolcache/Python/3.13.0/x64.complete")));
  EXPECT_TRUE(exists(scratch));
  EXPECT_FALSE(has(preinstalled));
  EXPECT_TRUE(has(of_an_action));

  // An agent carries it out too, although its own configuration has no toolchain.
  runner.run({"systemd-run", "--service-type=notify", "--unit=agent", "headroom", "agent", "--dry-run"});
  EXPECT_THAT(names_in(prune_for(megabytes(50))["removed"]), Contains("/usr/local/lib/android"));
  EXPECT_THAT(runner.run({"headroom", "why", "/usr/local/lib/android"}), HasSubstr("is short of bytes"));
}

}  // namespace
}  // namespace headroom::test
