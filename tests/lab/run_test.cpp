#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

class TwoPlatforms : public testing::Test {
 protected:
  /// Each base takes 120 MiB of the 200 that the disk has left.
  void prepare() {
    std::vector<Image> images;
    for (const char* platform : {"linux/amd64", "linux/arm64"}) {
      images.push_back(make_image({busybox_layer(), plain_layer(Platform::parse(platform).architecture, 12, mib(10))},
                                  Platform::parse(platform)));
    }
    put(context / "Dockerfile", fmt::format("FROM {}\nARG TARGETARCH\nCOPY $TARGETARCH /greeting\n",
                                            push(make_index(images), host.registry.host() + "/base:1")));
    for (const char* name : {"amd64", "arm64"}) put(context / name, fmt::format("hello from {}\n", name));
    leave_200_mib();
  }

  void leave_200_mib() const {
    put(host.disk / "other", std::string((host.disk.available().bytes - mib(200)).count, 'x'));
  }

  ProcessResult run(std::vector<std::string> arguments, const std::vector<std::string>& flags = {}) const {
    arguments.insert(arguments.end(), {"--", "docker", "buildx", "build", "--platform", "linux/amd64,linux/arm64", "-t",
                                       image, "--push", context.path()});
    arguments.insert(arguments.end(), flags.begin(), flags.end());
    return run_process(host.docker.aimed_here(host.headroom.invocation(arguments)));
  }

  void expect_serial_to_publish_what_fails_together(const std::vector<std::string>& flags) {
    prepare();
    const ProcessResult together = run({"run", "--no-serial"}, flags);
    ASSERT_NE(together.exit_code, 0);
    EXPECT_THAT(together.err, HasSubstr("no space left on device"));
    EXPECT_THAT(together.err, HasSubstr(host.disk.path().native() + " filled up"));
    EXPECT_THAT(together.err, HasSubstr("would each have fitted alone"));
    EXPECT_TRUE(host.headroom.json({"report"})["jobs"].elements().at(0)["peak_is_lower_bound"].boolean());
    std::vector<std::string> clear{"buildx", "prune", "--all", "--force"};
    clear.insert(clear.end(), flags.begin(), flags.end());
    std::filesystem::remove(host.disk / "other");  // A builder cannot prune on a full disk.
    host.docker.run(clear);
    leave_200_mib();
    std::filesystem::remove_all(host.headroom.state());

    const ProcessResult serial = run({"run", "--serial"}, flags);
    ASSERT_EQ(serial.exit_code, 0) << serial.err;
    const ProcessResult report = host.headroom.run(
        {"report", "--image", image, "--max-image-size", "1GB", "--max-image-size", "linux/arm64=1kB"});
    EXPECT_EQ(report.exit_code, 3) << report.err;
    EXPECT_THAT(report.out, testing::ContainsRegex(
                                "ok +image_size of [^ ]+ for linux/amd64.*OVER +image_size of [^ ]+ for linux/arm64"));

    const LoopFilesystem other_disk{"ext4", mib(400)};
    const LabDocker other{DockerStore::containerd, other_disk.path()};
    // Both platforms have the same static busybox, so each runs here.
    for (const std::string name : {"amd64", "arm64"}) {
      EXPECT_EQ(other.run({"run", "--rm", "--network=none", "--platform=linux/" + name, image, "cat", "/greeting"}),
                "hello from " + name + "\n");
    }
  }

  DockerHost host{{.store = DockerStore::containerd, .config = ""}};
  Scratch context;
  std::string image = host.registry.host() + "/app:1";
};

TEST_F(TwoPlatforms, SerialPublishesWhatFillsTheDiskTogether) { expect_serial_to_publish_what_fails_together({}); }

TEST_F(TwoPlatforms, SerialPublishesByDigestWithBuildkitdInAContainer) {
  host.docker.add_builder("boxed");
  expect_serial_to_publish_what_fails_together({"--builder=boxed"});
}

TEST(Run, KeepsMakingRoomWhileItsCommandWrites) {
  const DockerHost host{{}};
  for (const char* name : {"a", "b", "c", "d"}) host.pull(name, {plain_layer(name, 6, mib(10))});
  const std::string script =
      "for i in $(seq 25); do until [ $(df -m --output=avail . | tail -1) -gt 20 ]; do sleep 0.1; done; head -c 10M "
      "/dev/zero >$i; done";
  Invocation writing = host.headroom.invocation({"run", "--", "sh", "-ec", script});
  writing.folder = put(host.disk / "work/empty", "").parent_path();
  const ProcessResult result = run_process(writing);
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("made room while the job runs"));
  EXPECT_NEAR(host.headroom.json({"report"})["jobs"].elements().at(0)["peak"].number(), mib(250).real(), mib(2).real());
}

}  // namespace
}  // namespace headroom::test
