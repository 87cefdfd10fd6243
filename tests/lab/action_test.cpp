#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/action_trial.h"
#include "tests/support/program.h"

// benchmarks/hosted.cpp has the large build on each layout, with and without the Action.

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

const std::string kShowMeans = "      - run: echo \"means=(${{ steps.room.outputs.means }})\"\n";

/// Expects the job to end so, and returns its log.
std::string log_of(const ProcessResult& job, bool succeeds = true) {
  EXPECT_EQ(job.exit_code == 0, succeeds) << job.out << job.err;
  return job.out;
}

TEST(ActionThroughAct, PublishesABuildThatFitsNeitherDiskOnCurrentDocker) {
  const LabRegistry registry;
  const ReleaseServer releases;
  const HostedRunner runner{HostedRunner::Layout::two_disks};
  const Workflows workflows{runner};
  const std::string base = push(large_base(), registry.host() + "/base:1");
  workflows.add("Dockerfile", fmt::format("FROM {}\nCOPY Dockerfile /\n", base));

  const std::string tag = registry.host() + "/app:1";
  EXPECT_THAT(log_of(workflows.run(action_step("context: ., platforms: 'linux/amd64,linux/arm64'") + build_step(tag) +
                                   kShowMeans)),
              AllOf(HasSubstr("by the plan of its build"), HasSubstr("means=(expand)"), HasSubstr("### Disk use"),
                    Not(HasSubstr("::warning"))));
  EXPECT_THAT(registry.run({"inspect", "--raw", "--tls-verify=false", "docker://" + tag}),
              AllOf(HasSubstr("amd64"), HasSubstr("arm64")));
  EXPECT_THAT(runner.missing(), IsEmpty());
}

TEST(ActionThroughAct, LearnsFromAFirstRunThatDiesInAPullOnCurrentDocker) {
  const LabRegistry registry;
  const ReleaseServer releases;
  const std::string base = push(large_base(), registry.host() + "/base:1");
  const Scratch kept;
  for (const bool first : {true, false}) {
    const HostedRunner runner{HostedRunner::Layout::small};
    const Workflows workflows{runner};
    workflows.add("Dockerfile", fmt::format("FROM {}\nCOPY Dockerfile /\n", base));
    if (!first) output_of({{"cp", "-a", "--no-target-directory", kept.path(), workflows.cache()}});
    EXPECT_THAT(log_of(workflows.run(action_step() + build_step(registry.host() + "/app:1")), !first),
                HasSubstr(first ? "no space left on device" : "by its earlier runs"));
    output_of({{"cp", "-a", "--no-target-directory", workflows.cache(), kept.path()}});
  }
}

/// One story, as each private root takes seconds to boot.
class ActionStoryThroughAct : public testing::Test {
 protected:
  void own_trouble_is_a_warning_and_bad_input_an_error() const {
    EXPECT_THAT(log_of(workflows.run(action_step(fmt::format("need: 1GB, sha256: {}", std::string(64, 'f'))) +
                                     action_step("need: 1GB, release: /nowhere.tar.gz", "other"))),
                AllOf(HasSubstr("so it was not run"), HasSubstr("/nowhere.tar.gz")));
    EXPECT_THAT(log_of(workflows.run(action_step("need: 1GB, keep: '$(touch owned)'")), false),
                HasSubstr("\"$(touch\" is no toolchain"));
    EXPECT_THAT(runner.missing(), IsEmpty());
  }

  void a_self_hosted_runner_keeps_its_toolchains_and_uses_its_agent() const {
    put(runner.outside("/etc/headroom/config.toml"), "ballast = 0\n[agent]\ngroup = 'runner'\n");
    runner.run({"systemd-run", "--service-type=notify", "--unit=agent", "headroom", "agent"});
    EXPECT_THAT(log_of(workflows.run(action_step("need: 1GB, history: false") + kShowMeans, "self-hosted")),
                AllOf(HasSubstr("means=()"), HasSubstr("may run out of room"), HasSubstr("### Disk use")));
    EXPECT_THAT(runner.run({"headroom", "report", "--since=1h"}), HasSubstr("acme/app/CI/image"));
    EXPECT_THAT(runner.missing(), IsEmpty());
    runner.run({"systemctl", "stop", "agent"});
    forget();
  }

  /// As if the next job had a new machine.
  void forget() const { runner.run({"rm", "-rf", "/var/lib/headroom"}); }

  ReleaseServer releases;
  HostedRunner runner{HostedRunner::Layout::small, DockerStore::containerd};
  Workflows workflows{runner};
};

TEST_F(ActionStoryThroughAct, WatchesAJobRemembersItAndChecksItsBudget) {
  own_trouble_is_a_warning_and_bad_input_an_error();
  a_self_hosted_runner_keeps_its_toolchains_and_uses_its_agent();

  // A run that fails early says nothing of what the job needs.
  log_of(workflows.run(action_step() + "      - run: exit 1\n"), false);
  forget();

  // Nothing is known of the job, which writes more than is free. Toolchains go while it does.
  const std::string writes =
      "      - run: for i in $(seq 40); do head -c 5MB /dev/urandom >>data; sleep 0.02; done\n" + kShowMeans;
  EXPECT_THAT(log_of(workflows.run(action_step("keep: android") + writes)),
              AllOf(HasSubstr("It is not known what the job needs"), HasSubstr("means=()")));
  EXPECT_THAT(runner.missing(), AllOf(Not(IsEmpty()), Not(testing::Contains("/usr/local/lib/android"))));

  forget();
  runner.leave("/", megabytes(160));
  workflows.add(".headroom.toml", "[budget]\npeak = '100MB'\n");
  EXPECT_THAT(
      log_of(workflows.run(action_step() + writes), false),
      AllOf(HasSubstr("by its earlier runs"), HasSubstr("means=(toolchains)"), HasSubstr("### Disk use: over budget")));
}

TEST(ActionWithNode, ChecksItsDownloadsAndCarriesTheHistory) {
  EXPECT_THAT(output_of({{Path{environment("HEADROOM_LAB").value()} / "act/bin/node", "--test-reporter=tap",
                          source_folder() / "action/transport.test.js"}}),
              AllOf(HasSubstr("# pass 4"), HasSubstr("# fail 0")));
}

}  // namespace
}  // namespace headroom::test
