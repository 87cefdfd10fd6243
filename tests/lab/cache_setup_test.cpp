// `cache setup`, in a system of its own, and the files that it writes, in the engines that read them.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "core/setup/journal.h"
#include "tests/support/private_root.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Installs the package, gives Docker its usual bridge, and makes an image for a container builder.
constexpr const char* kInstall = R"(
mount --bind /proc/sys/net /proc/sys/net; mount -o remount,bind,rw /proc/sys/net # The lab's own network.
rm /usr/local/bin/headroom; dpkg --force-confold --install /opt/headroom.deb; usermod -aG headroom runner
sed -i 's/"bridge": "none", //; s/, "userland-proxy": false//' /etc/docker/daemon.json
systemctl restart docker
mkdir /opt/lab/builder; cd /opt/lab/builder; mkdir bin tmp run
for program in buildkitd buildctl busybox runc; do ln /opt/lab/bin/$program bin/; done; ln -s busybox bin/sh
cp -L --parents $(ldd bin/runc | grep -o '/[^ ]*') .
tar -c . | docker import -c 'ENTRYPOINT ["/bin/buildkitd"]' -c 'ENV PATH=/bin' - 127.0.0.1:1/buildkit:lab
)";

TEST(CacheSetup, MakesBuildsWarmFromThePackageOnCurrentDockerWithBuildkitdAndIsUndone) {
  const LabRegistry upstream;
  const PrivateRoot system{DockerStore::current_containerd, gib(3)};
  const auto sh = [&](const std::string& script) { return system.run({"sh", "-ec", script}); };
  const Path lab = environment("HEADROOM_LAB").value();
  for (const char* program : {"buildkit/buildkitd", "buildkit/buildctl", "bin/busybox", "sid-bin/docker-proxy"})
    system.add_program(lab / program);
  output_of({{"sh", "-c", R"(cp "$0"/build/dist/headroom_*.deb "$1")", source_folder(),
              system.outside("/opt/headroom.deb")}});
  // Only through the mirror can a container reach this registry.
  put(system.outside("/etc/headroom/config.toml"), fmt::format("[[http.mirror]]\nregistry = '{}'\n", upstream.host()));
  put(system.outside("/srv/app/Dockerfile"),
      fmt::format("FROM {}\nRUN --network=none head -c 16 /dev/urandom >/all\n",
                  push(make_image({busybox_layer()}), upstream.host() + "/base:1")));
  sh(kInstall);
  const std::string settings =
      "find /etc/docker /etc/headroom /etc/containerd /etc/buildkit -type f -exec md5sum {} + || true";
  const std::string before = sh(settings);
  const std::string daemons = sh("systemctl show -p MainPID docker headroom");

  EXPECT_THAT(sh("headroom cache setup --dry-run"),
              HasSubstr("Would change /etc/docker/daemon.json:\n  + \"registry-m"));
  EXPECT_EQ(sh(settings), before);
  EXPECT_THAT(sh("headroom cache setup 2>&1"), AllOf(HasSubstr("agent has been reloaded"), Not(HasSubstr("warning"))));
  EXPECT_EQ(sh("headroom cache setup"), "There is nothing to change.\n");
  EXPECT_TRUE(eventually([&] { return sh("docker info").find("http://127.0.0.1:5960") != std::string::npos; }));
  EXPECT_EQ(sh("systemctl show -p MainPID docker headroom"), daemons);

  const auto as_runner = [&](const std::string& script) {
    return system.run({"sudo", "-u", "runner", "-H", "sh", "-ec", script});
  };
  const std::string build = "cd /srv/app; headroom run -- docker buildx build -o ~/out . >&2; cat ~/out/all";
  const std::string first = as_runner(build);
  EXPECT_TRUE(as_runner("docker builder prune -af >&2; " + build) == first);
  as_runner("docker buildx create --use --driver-opt image=127.0.0.1:1/buildkit:lab");
  EXPECT_TRUE(as_runner(build) == first);
  as_runner("headroom run --job other -- docker buildx build /srv/app");
  EXPECT_THAT(sh("headroom cache ls"), HasSubstr("other")) << "the container builder exports too";

  sh("systemctl stop headroom");
  EXPECT_FALSE(as_runner("export BUILDX_BUILDER=default; docker builder prune -af >&2; " + build) == first);
  sh("headroom cache setup --undo");
  EXPECT_EQ(sh(settings), before);
  EXPECT_THAT(sh("ls /home/runner/.docker/buildx"), Not(HasSubstr("buildkitd")));
  sh("systemctl stop docker.socket docker; busybox ip link delete docker0");

  put(system.outside("/etc/default/docker"), "DOCKER_OPTS=\"--registry-mirror=http://127.0.0.1:1\"\n");
  EXPECT_THAT(sh("headroom cache setup --dry-run 2>&1"), HasSubstr("would not start with more in the file"));
}

TEST(CacheSetup, ContainerdAndPodmanPullThroughTheMirrorAndWithoutIt) {
  const LabRegistry upstream;
  const std::string name = push(make_image({busybox_layer()}), upstream.host() + "/base:1");
  const LoopFilesystem disk{"ext4-in-memory", mib(200)};
  const LabContainerd containerd{disk / "containerd"};
  const LabPodman podman{disk / "podman"};
  const Scratch root;
  const Path config = put(root / "config.toml", fmt::format("[http]\nlisten = '{}'\n[[http.mirror]]\nregistry = '{}'\n",
                                                            free_address(), upstream.host()));
  const Headroom headroom{"ballast = 0\n" + read_file(config).value()};
  const Path podmans = podman.folder() / ".config/containers";
  EngineFiles engines{.containerd = root / "certs.d", .podman = podmans};
  SetupPlan plan = plan_setup(config, [&] { return engines; });
  SetupJournal{root.path()}.apply(plan);
  // The lab's Podman reads no folder of further files. The upstream has no TLS, which its own table has to say.
  std::string own = read_file(podmans / "registries.conf.d/50-headroom.conf").value();
  const std::string table = fmt::format("location = \"{}\"\n", upstream.host());
  put(podmans / "registries.conf", own.insert(own.find(table), "insecure = true\n"));
  std::filesystem::remove_all(podmans / "registries.conf.d");

  const auto pull_with_both = [&] {
    containerd.run({"images", "pull", "--hosts-dir", root / "certs.d", name});
    containerd.run({"images", "rm", "--sync", name});
    podman.run({"pull", name});
    podman.run({"rmi", name});
  };
  pull_with_both();
  const RunningAgent agent{headroom};
  pull_with_both();
  upstream.stop();
  pull_with_both();
}

}  // namespace
}  // namespace headroom::test
