// `expand` at its defaults, in a system of its own.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/docker_host.h"
#include "tests/support/kill_points.h"
#include "tests/support/private_root.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

const Words kExpand{"headroom", "expand"};
const Words kUndo{"headroom", "expand", "--undo"};

/// A hosted runner at a hundredth of its size, with one image that runs and is in no registry.
class ExpandService : public testing::Test {
 protected:
  ExpandService() {
    system.leave("/", mib(420));
    system.leave("/mnt", mib(660));
    system.add_program("/usr/bin/strace");
    const std::string image =
        push(make_image({busybox_layer(), make_layer({{"note", "kept"}})}), registry.host() + "/a:1");
    sh(fmt::format("docker pull {0} && docker tag {0} mine && docker rmi {0}", image));
  }

  std::string sh(const std::string& script) const { return system.run({"sh", "-ec", script}); }
  std::string types() const { return sh("stat -f -c %T /var/lib/docker /var/lib/containerd | uniq"); }
  void expect_working(bool expanded) const {
    EXPECT_EQ(sh("systemctl is-active docker; docker run --rm --network=none --pull=never mine cat /note"),
              "active\nkept");
    EXPECT_EQ(types(), expanded ? "btrfs\n" : "ext2/ext3\n");
    EXPECT_THAT(sh("ls /var/lib"), Not(HasSubstr(".headroom-")));
  }

  LabRegistry registry;
  PrivateRoot system{DockerStore::containerd, mib(720), {{"/mnt", mib(740)}, {"/srv/frozen", mib(300)}}};
};

TEST_F(ExpandService, IsAdvisedOnJoinsTheDisksOutlastsARebootAndIsUndone) {
  sh("mount -o remount,ro /srv/frozen; printf 'FROM mine\\n' >/Dockerfile");
  const std::string advice = "/mnt has 660.0 MiB to spare: headroom expand would give the engines about 9";
  for (const Words& command :
       {Words{"headroom", "status"}, {"headroom", "doctor"}, {"headroom", "plan", "--offline", "/"}})
    EXPECT_THAT(system.try_run(command).out, HasSubstr(advice));

  sh("docker create --network=none --name waiting mine true");
  EXPECT_THAT(system.try_run(kExpand).err, HasSubstr("has 1 container: waiting"));
  sh("docker rm waiting; docker volume create database");
  EXPECT_THAT(system.try_run(kExpand).err, HasSubstr("has 1 named volume: database"));
  sh("docker volume rm database");

  // Killed with the engine stopped and its root renamed: whoever starts Docker gets the images.
  const KillPoint point{"renameat2", 2};
  ASSERT_EQ(system.try_run(point.applied_to(kExpand)).exit_code, 128 + SIGKILL);
  sh("systemctl start docker");
  expect_working(false);

  EXPECT_THAT(system.run(kExpand), AllOf(HasSubstr("on /\n"), HasSubstr("on /mnt\n"), Not(HasSubstr("frozen"))));
  EXPECT_GT(parse_unsigned(trim(sh("df -BM --output=avail /var/lib/docker | tr -dc 0-9"))), 900U);
  EXPECT_THAT(system.run({"headroom", "status"}), Not(HasSubstr("to spare")));
  sh("mv /usr/local/bin/headroom /root/");
  system.reboot();
  expect_working(true);

  sh("docker tag mine later; /root/headroom expand --undo; docker image inspect later");
  expect_working(false);
  EXPECT_THAT(sh("ls -A / /mnt; ls -R /etc/systemd/system /usr/local"), Not(HasSubstr("expand")));
}

TEST_F(ExpandService, WithoutBtrfsItMovesToTheLargestDiskUnlessDockerFailsThere) {
  sh("rm /usr/sbin/mkfs.btrfs; mkdir /etc/systemd/system/docker.service.d; cd /etc/systemd/system/docker.service.d;"
     "printf '[Service]\\nRestart=no\\nExecStartPre=sh -c \"! mountpoint /var/lib/docker\"\\n' >fault.conf");
  EXPECT_THAT(system.try_run(kExpand).err, HasSubstr("stays where it was"));
  expect_working(false);

  sh("rm /etc/systemd/system/docker.service.d/fault.conf");
  EXPECT_THAT(system.run(kExpand), HasSubstr("to another disk"));
  system.reboot();
  EXPECT_EQ(sh("stat -c %d /var/lib/docker /var/lib/containerd | uniq"), sh("stat -c %d /mnt"));
  expect_working(false);

  system.run(kUndo);
  EXPECT_EQ(sh("stat -c %d /var/lib/docker /var/lib/containerd | uniq"), sh("stat -c %d /"));
  expect_working(false);
}

TEST_F(ExpandService, TheAgentRestsMeanwhileAndItsTroubleUndoesNothing) {
  const std::string idle = push(make_image({noise_layer(mib(5), 1)}), registry.host() + "/idle:1");
  put(system.outside("/etc/headroom/config.toml"), "min_age = 0\nballast = 0\n");
  put(system.outside("/etc/systemd/system/headroom.service"), "[Service]\nType=notify\nExecStart=headroom agent\n");
  sh(fmt::format("docker pull {} && systemctl start headroom", idle));

  // The pool's files leave too little of the disk for the agent's watermarks.
  ASSERT_EQ(system.try_run(KillPoint{"mount", 1}.applied_to(kExpand)).exit_code, 128 + SIGKILL);
  EXPECT_EQ(system.try_run({"systemctl", "is-active", "headroom"}).out, "inactive\n");
  system.run(kUndo);
  EXPECT_EQ(sh("systemctl is-active headroom"), "active\n");

  put(system.outside("/etc/headroom/config.toml"), "min_age = 'soon'\n");
  put(system.outside("/root/empty.toml"), "");
  EXPECT_THAT(system.try_run({"headroom", "--config=/root/empty.toml", "expand"}).err,
              HasSubstr("the agent did not start again"));
  expect_working(true);
  sh("docker image inspect " + idle);

  // What the docs say to do once a disk is gone for good.
  sh("rm /var/lib/headroom-expand/journal.json; headroom --config=/root/empty.toml expand --undo");
  EXPECT_THAT(sh("ls -R /etc/systemd/system /usr/local"), Not(HasSubstr("expand")));
}

// It takes ten minutes; docs/contributing.md has the command.
TEST_F(ExpandService, DISABLED_KilledAnywhereItLosesNoImage) {
  const std::vector<KillPoint> forth = kill_points(system.try_run(traced(kExpand)).err);
  const std::vector<KillPoint> back = kill_points(system.try_run(traced(kUndo)).err);
  int kills = 0;
  bool expanded = false;
  for (const bool undoing : {false, true}) {
    for (const KillPoint& point : undoing ? back : forth) {
      SCOPED_TRACE(fmt::format("{} at {}", undoing ? "undo" : "expand", point.name()));
      if (expanded != undoing) system.run(undoing ? kExpand : kUndo);
      kills += system.try_run(point.applied_to(undoing ? kUndo : kExpand)).exit_code == 128 + SIGKILL ? 1 : 0;
      expanded = kills % 2 == 0;
      system.run(expanded ? kExpand : kUndo);
      expect_working(expanded);
    }
  }
  fmt::print("Killed at {} of {} points in expand and {} in undo\n", kills, forth.size(), back.size());
  EXPECT_GT(kills, 80);
}

}  // namespace
}  // namespace headroom::test
