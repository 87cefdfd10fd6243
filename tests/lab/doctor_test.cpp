#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/ci_runner.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string findings(const Headroom& headroom, int exit_code = 0, const Path& runner = {}) {
  const ProcessResult result = runner.empty() ? headroom.run({"doctor"}) : headroom.run({"doctor", "--runner", runner});
  EXPECT_EQ(result.exit_code, exit_code) << result.out << result.err;
  return result.out;
}

TEST(Doctor, NamesWhatWastesDisk) {
  const LoopFilesystem large{"xfs", mib(400)};
  const LoopFilesystem small{"ext4", mib(64)};
  const LabRegistry registry;
  const LabDocker docker{DockerStore::containerd, large.path(), small / "containerd"};
  const std::string image = push(make_image({busybox_layer()}), registry.host() + "/base:1");
  docker.run({"run", "--detach", "--network=none", "--name=chatty", image, "sleep", "600"});
  docker.run({"run", "--detach", "--network=none", "--name=bounded", "--log-opt=max-size=1m", image, "sleep", "600"});
  const Headroom headroom{docker.source()};
  EXPECT_THAT(findings(headroom),
              AllOf(HasSubstr("its images are in containerd's root, on " + small.path().native()),
                    HasSubstr("The logs of new containers"), HasSubstr("1 running container have no limit: chatty."),
                    HasSubstr(small.path().native() + " is ext4"), Not(HasSubstr("is xfs")), HasSubstr("has 1 item"),
                    HasSubstr("emulators: "), HasSubstr("nothing watches the disk")));
  put(docker.folder() / "daemon.json", R"({"log-opts": {"max-size": "5m"}})");
  EXPECT_THAT(findings(headroom), Not(HasSubstr("The logs of new containers")));
}

TEST(Doctor, FindsBrokenHooksSocketsAndWatermarks) {
  DockerHost host{{.config = kRunnerGroup}};
  const Scratch runner;
  EXPECT_THAT(findings(host.headroom, 0, runner.path()),
              HasSubstr("hook install github --runner " + runner.path().native()));
  host.headroom.json({"hook", "install", "github", "--runner", runner.path(), "--dir", runner / "hooks"});
  EXPECT_THAT(findings(host.headroom, 0, runner.path()), HasSubstr("has both hooks"));
  ASSERT_EQ(::chown(runner.path().c_str(), 1, 1), 0);
  EXPECT_THAT(findings(host.headroom, 1, runner.path()), HasSubstr("may not use the agent's socket"));
  std::filesystem::remove(runner / "hooks/job-started.sh");
  EXPECT_THAT(findings(host.headroom, 1, runner.path()), HasSubstr("fails every job"));

  host.headroom.configure(host.docker.source() + "[watermarks]\nlow = '1GB'\nhigh = '2GB'\n");
  EXPECT_THAT(findings(host.headroom, 1), HasSubstr("can never have the high watermark"));
  host.headroom.configure(host.docker.source());
  host.docker.stop();
  EXPECT_THAT(findings(host.headroom, 1), HasSubstr("start the engine"));
}

TEST(Doctor, GivesTheSettingThatHandsACollectorsJobOverOnCurrentDockerWithBuildkitd) {
  const DockerHost host{{.store = DockerStore::current_containerd, .size = mib(600)}};
  host.docker.add_builder("usual");
  EXPECT_THAT(findings(host.headroom),
              AllOf(HasSubstr("The collector of buildx_buildkit_usual0"), HasSubstr("--oci-worker-gc=false"),
                    HasSubstr("The collector of unix://"), HasSubstr(R"("gc": {"enabled": false})"),
                    Not(HasSubstr("ok       builder-limits"))));

  host.docker.run({"buildx", "rm", "usual"});
  put(host.docker.folder() / "daemon.json",
      R"({"features": {"containerd-snapshotter": true}, "builder": {"gc": {"enabled": false}}})");
  host.docker.restart();
  host.docker.run({"buildx", "create", "--name=handed", "--driver-opt=image=127.0.0.1:1/buildkit:lab",
                   "--driver-opt=network=host", "--buildkitd-flags=--oci-worker-gc=false", "--bootstrap"});
  EXPECT_THAT(findings(host.headroom),
              AllOf(HasSubstr("ok       builder-limits"), HasSubstr("handed0@"), Not(HasSubstr("The collector of"))));
}

}  // namespace
}  // namespace headroom::test
