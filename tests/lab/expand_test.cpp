// `expand` with --root and --disk, which finds nothing and touches no service.

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/error.h"
#include "os/filesystem.h"
#include "tests/support/docker_host.h"
#include "tests/support/kill_points.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
namespace fs = std::filesystem;

std::string shell(const std::string& script, const Path& folder) {
  return output_of({.arguments = {"sh", "-ec", script}, .folder = folder});
}

/// Two disks, and headroom to join them.
struct TwoDisks {
  ~TwoDisks() { headroom.run({"expand", "--undo"}); }

  Words expand() const {
    return {"expand", "--root", roots[0], "--root", roots[1], "--disk", first.path(), "--disk", second.path()};
  }
  Json pool_status() const {
    for (const Json& filesystem : headroom.json({"status"})["filesystems"].elements()) {
      if (filesystem["type"].string() == "btrfs") return filesystem;
    }
    throw Error{ErrorKind::failed, "status shows no btrfs"};
  }

  LoopFilesystem first{"ext4-in-memory", mib(300)};
  LoopFilesystem second{"ext4-in-memory", mib(340)};
  std::array<Path, 2> roots{first / "data/docker", first / "data/containerd"};
  Headroom headroom{"min_age = 0\n"};
};

/// The roots have all that a layer can hold.
class Expand : public testing::Test, public TwoDisks {
 protected:
  Expand() {
    put(roots[0] / "engine-id", "1");
    put(roots[1] / "overlay-layers/blob", noise(mib(3), 1));
    shell(R"sh(mkdir -p layer/opaque; cd layer; echo x >tool; chown 7:8 tool; chmod 4751 tool; ln tool opaque/again
               ln -s /absent link; chown -h 9 link; mknod whiteout c 0 0; mkfifo pipe; : >"$(printf 'a\n\377')"
               truncate -s 40M sparse; echo x >>sparse; truncate -s 44M sparse; touch -d 2001-02-03 opaque ..)sh",
          roots[0]);
    const std::string capability{"\1\0\0\2\0\x20\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 20};
    EXPECT_EQ(::setxattr((roots[0] / "layer/tool").c_str(), "security.capability", capability.data(), 20, 0), 0);
    EXPECT_EQ(::setxattr((roots[0] / "layer/opaque").c_str(), "trusted.overlay.opaque", "y", 1, 0), 0);
    before = contents();
  }

  /// As another program sees it.
  std::string contents() const {
    return shell(
        "tar --create --sort=name --xattrs --xattrs-include='*' --numeric-owner "
        "--pax-option=delete=atime,delete=ctime,exthdr.name=x docker containerd | cksum",
        first / "data");
  }
  std::string type() const { return filesystem_at(roots[0]).type; }
  std::string top_folders() const {
    return shell(fmt::format("ls -A data . {} | grep '[.]headroom-' || true", second.path().native()), first.path());
  }

  ProcessResult run_as(const std::function<Words(const Words&)>& wrap, const Words& arguments) const {
    Invocation invocation = headroom.invocation(arguments);
    invocation.arguments = wrap(invocation.arguments);
    return run_process(invocation);
  }
  int kill_at(const KillPoint& point, const Words& arguments) const {
    return run_as([&](const Words& command) { return point.applied_to(command); }, arguments).exit_code;
  }
  void expect_whole(bool expanded) const {
    headroom.json(expanded ? expand() : Words{"expand", "--undo"});
    EXPECT_EQ(type(), expanded ? "btrfs" : "ext4");
    EXPECT_EQ(contents(), before);
    EXPECT_EQ(top_folders(), expanded ? ".headroom-expand\n.headroom-expand\n" : "");
  }

  std::string before;
};

TEST_F(Expand, KeepsEveryKindOfFileAndUndoBringsBackWhatCameSince) {
  Words dry_run = expand();
  dry_run.emplace_back("--dry-run");
  const Bytes planned = headroom.json(dry_run)["room_planned"].bytes();
  EXPECT_EQ(top_folders(), "");
  const Bytes free_before = first.available().bytes;

  const Bytes room = headroom.json(expand())["room"].bytes();
  EXPECT_NEAR(room.real(), planned.real(), planned.real() * 0.05);
  EXPECT_GT(room, mib(450));
  EXPECT_LT(filesystem_at(roots[0]).used.bytes, mib(20)) << "holes stay holes";
  expect_whole(true);

  // More than the first disk has free beside its part of the pool.
  put(roots[1] / "new", noise(mib(60), 2));
  ASSERT_LT(first.available().bytes, mib(60));
  before = contents();
  expect_whole(false);
  EXPECT_NEAR(first.available().bytes.real(), (free_before - mib(60)).real(), mib(1).real());
}

TEST_F(Expand, UndoRefusesWhatWouldNotFitAndLeavesThePoolWhole) {
  headroom.json(expand());
  shell("head -c 310M /dev/zero >large", roots[1]);
  const Bytes free = first.available().bytes;
  const ProcessResult refused = headroom.run({"expand", "--undo"});
  EXPECT_EQ(refused.exit_code, 1);
  EXPECT_THAT(refused.err, HasSubstr("remove images"));
  EXPECT_EQ(first.available().bytes, free);
  fs::remove(roots[1] / "large");
  EXPECT_EQ(type(), "btrfs");
}

TEST_F(Expand, StatusNamesThePoolAndNoPruneTakesItForScratch) {
  put(second / "work/idle/file", "x");
  const Path lent = second / "work/lent";
  fs::create_directory(lent);
  headroom.json({"expand", "--root", roots[0], "--root", roots[1], "--disk", first.path(), "--disk", lent});
  headroom.configure(
      fmt::format("min_age = 0\n[[source]]\nkind = 'directory'\npath = '{}/work/*'\n", second.path().native()));
  EXPECT_THAT(names_in(headroom.json({"prune", "--free", "100%"}, 3)["removed"]),
              testing::ElementsAre(second / "work/idle"));

  Invocation status = headroom.invocation({"status"});
  status.folder = first.path();
  EXPECT_THAT(output_of(status), testing::ContainsRegex("2[0-9]{2}\\.0 MiB +expand +headroom"));
}

TEST_F(Expand, KilledAnywhereItCanBeRunAgainOrUndone) {
  fs::create_directories(headroom.state() / "expand");  // As every later run finds it.
  const std::vector<KillPoint> forth = kill_points(run_as(traced, expand()).err);
  const std::vector<KillPoint> back = kill_points(run_as(traced, {"expand", "--undo"}).err);
  ASSERT_GT(forth.size(), 30U);
  ASSERT_GT(back.size(), 20U);
  for (const bool undoing : {false, true}) {
    for (const KillPoint& point : some_of(undoing ? back : forth, undoing ? 1 : 3)) {
      for (const bool expanded : {false, true}) {
        SCOPED_TRACE(
            fmt::format("{} at {}, then {}", undoing ? "undo" : "expand", point.name(), expanded ? "expand" : "undo"));
        headroom.json(undoing ? expand() : Words{"expand", "--undo"});
        EXPECT_EQ(kill_at(point, undoing ? Words{"expand", "--undo"} : expand()), 128 + SIGKILL);
        expect_whole(expanded);
      }
    }
  }
}

TEST_F(Expand, AJournalThatWasCutOffLeavesALaterExpansionsPoolAlone) {
  ASSERT_EQ(kill_at({"fallocate", 1}, expand()), 128 + SIGKILL);
  fs::remove_all(first / ".headroom-expand");  // As the refusal of the later one advises.
  const Headroom later;
  later.json(expand());
  headroom.json({"expand", "--undo"});
  EXPECT_EQ(top_folders(), ".headroom-expand\n.headroom-expand\n");
  later.json({"expand", "--undo"});
  EXPECT_EQ(contents(), before);
}

TEST_F(Expand, AttachingAfterAKilledUndoGivesThePoolItsBlocksBack) {
  headroom.json(expand());
  put(roots[0] / "new", noise(mib(60), 2));
  before = contents();
  const auto kill_in_second_copy = [&](Words command) {
    const std::string file = roots[1].native() + ".headroom-aside/overlay-layers/blob";
    command.insert(command.begin(), {"strace", "-qq", "-o/dev/null", "-P" + file, "--inject=write:signal=KILL"});
    return command;
  };
  ASSERT_EQ(run_as(kill_in_second_copy, {"expand", "--undo"}).exit_code, 128 + SIGKILL);
  EXPECT_EQ(headroom.run({"expand", "--attach"}).err, "");
  EXPECT_EQ(top_folders(), ".headroom-expand\n.headroom-expand\n");
  EXPECT_GT(first.available().bytes, mib(20));
  EXPECT_EQ(contents(), before);
}

TEST_F(Expand, ACopyThatDiffersIsThrownAway) {
  // The first write into a copied file reports success, and writes nothing.
  const std::string file = headroom.state() / "expand/pool/2-containerd/overlay-layers/blob";
  const auto lose_a_write = [&](Words command) {
    command.insert(command.begin(), {"strace", "-qq", "-o/dev/null", "-P" + file, "--inject=write:retval=4096:when=1"});
    return command;
  };
  const ProcessResult result = run_as(lose_a_write, expand());
  EXPECT_EQ(result.exit_code, 1);
  EXPECT_THAT(result.err, HasSubstr("blob in its content"));
  EXPECT_EQ(type(), "ext4");
  EXPECT_EQ(contents(), before);
  EXPECT_EQ(top_folders(), "");
}

TEST_F(Expand, WhatAnEngineMadeWithoutItsDataIsKept) {
  ASSERT_EQ(kill_at({"renameat2", 2}, expand()), 128 + SIGKILL);
  put(roots[0] / "pulled", "meanwhile");
  EXPECT_THAT(headroom.run({"expand", "--undo"}).err, HasSubstr("docker.headroom-stray-1"));
  EXPECT_EQ(contents(), before);
  EXPECT_EQ(read_file(first / "data/docker.headroom-stray-1/pulled"), "meanwhile");
}

TEST_F(Expand, RefusesWhatItShouldNotMoveOrUse) {
  const auto expect_refusal = [&](const Words& more, int exit_code, const std::string& why) {
    Words arguments = expand();
    arguments.insert(arguments.end(), more.begin(), more.end());
    const ProcessResult result = headroom.run(arguments);
    EXPECT_EQ(result.exit_code, exit_code) << why;
    EXPECT_THAT(result.err, HasSubstr(why));
  };
  const LoopFilesystem frozen{"ext4-in-memory", mib(200)};
  output_of({{"mount", "-o", "remount,ro", frozen.path()}});
  expect_refusal({"--disk", frozen.path()}, 2, "is read-only");
  expect_refusal({"--disk", "/run"}, 2, "is on tmpfs");
  expect_refusal({"--disk", second / "absent"}, 2, "is not a folder");
  expect_refusal({"--disk", first / "data"}, 2, "same filesystem");
  expect_refusal({"--root", first / "data"}, 2, "neither empty nor an engine's root");
  expect_refusal({"--root", roots[0]}, 2, "overlaps");
  expect_refusal({"--keep", "lots"}, 2, "--keep");
  expect_refusal({"--keep", "1TB"}, 1, "no local disk can lend");
  {
    const Fd open{::open((roots[0] / "engine-id").c_str(), O_RDONLY | O_CLOEXEC)};
    expect_refusal({}, 1, "is used by lab_tests");
  }
  put(second / ".headroom-expand/theirs", "x");
  expect_refusal({}, 1, "whose journal is elsewhere");
  EXPECT_EQ(fs::remove_all(second / ".headroom-expand"), 2U);
  put(headroom.state() / "expand/journal.json", "{\"format\": 1");
  expect_refusal({}, 1, "journal.json");
  EXPECT_THAT(headroom.run({"expand", "--root", roots[0]}).err, HasSubstr("discover = false"));
  EXPECT_EQ(contents(), before);
  EXPECT_EQ(top_folders(), "");
}

TEST(ExpandPodman, RefusesWhileItHasAContainerAndThenKeepsItsImage) {
  const TwoDisks host;
  const LabRegistry registry;
  const LabPodman podman{host.first / "storage"};
  const Words expand{"expand", "--root", podman.root(), "--disk", host.first.path(), "--disk", host.second.path()};
  const std::string image = push(make_image({busybox_layer()}), registry.host() + "/a:1");
  podman.run({"create", "--name", "waiting", image, "true"});
  EXPECT_THAT(host.headroom.run(expand).err, HasSubstr("has 1 container: waiting"));
  podman.run({"rm", "waiting"});
  podman.stop();
  for (const Words& arguments : {expand, Words{"expand", "--undo"}}) {
    host.headroom.json(arguments);
    EXPECT_EQ(filesystem_at(podman.root()).type, arguments == expand ? "btrfs" : "ext4");
    EXPECT_EQ(podman.run({"run", "--rm", "--pull=never", image, "/bin/sh", "-c", "echo runs"}), "runs\n");
  }
}

TEST(ExpandContainerd, RefusesSnapshotsThatAreSubvolumes) {
  const TwoDisks host;
  const LoopFilesystem disk{"btrfs-in-memory", mib(200)};
  const LabRegistry registry;
  const LabContainerd containerd{disk / "containerd"};
  const Words expand{"expand", "--dry-run", "--root", containerd.root(),
                     "--disk", disk.path(), "--disk", host.second.path()};
  const std::string image = push(make_image({busybox_layer()}), registry.host() + "/a:1");
  containerd.run({"images", "pull", "--plain-http", image});
  containerd.stop();
  EXPECT_EQ(host.headroom.json(expand)["outcome"].string(), "expanded");
  containerd.start();
  containerd.run({"images", "pull", "--plain-http", "--snapshotter=btrfs", image});
  containerd.stop();
  const ProcessResult refused = host.headroom.run(expand);
  EXPECT_THAT(refused.out + refused.err, HasSubstr("uses the storage driver btrfs"));
}

/// 50 MiB in files of many sizes, which compress to about a third.
TestLayer text_layer(const std::string& folder) {
  std::string text = noise(mib(1), 1);
  for (char& c : text) c = static_cast<char>('a' + (c & 3));
  std::vector<File> files{{folder + "/large"}};
  for (int i = 0; i < 32; ++i) files[0].content += text;
  for (std::size_t i = 0; i < 600; ++i)
    files.push_back({fmt::format("{}/{}/{}.txt", folder, i / 50, i), text.substr(i, 100 * i)});
  return make_layer(files);
}

TEST(CompressedBtrfs, StatusPlanDedupeAndPruneGoByWhatIsOnTheDisk) {
  TwoDisks host;
  const LabRegistry registry;
  const LabDocker docker{DockerStore::classic, host.first / "data"};
  host.headroom.configure("min_age = 0\n" + docker.source());
  const auto publish = [&](const std::string& name) {
    return push(make_image({text_layer(name)}), fmt::format("{}/{}:1", registry.host(), name));
  };
  const auto used = [&] {
    Filesystem pool = filesystem_at(docker.root());
    pool.settle();
    return pool.used.bytes.real();
  };
  const auto expect_accounted = [&] {
    used();
    EXPECT_NEAR(host.pool_status()["unaccounted"].number(), mib(5).real(), mib(2).real()) << "what btrfs reserves";
  };
  // The index has this layer's size on ext4.
  docker.run({"pull", publish("one")});
  host.headroom.json({"status"});
  EXPECT_THAT(host.headroom.run(host.expand()).err, HasSubstr("stop the engine first"));
  docker.stop();
  host.headroom.json(host.expand());
  docker.start();
  expect_accounted();

  const std::string twin = publish("twin");
  const Json peak = host.headroom.json({"plan", "--image", twin})["peak"];
  const double before = used();
  docker.run({"pull", twin});
  const double layer = used() - before;
  ASSERT_LT(layer, mib(25).real());
  EXPECT_LT(peak["expected"].number(), 2.3 * layer) << "the layer, and its download";
  EXPECT_GT(peak["high"].number(), 1.8 * layer);

  const Json deduped = host.headroom.json({"dedupe"});
  EXPECT_NEAR(deduped["planned_bytes"].number(), deduped["freed_bytes"].number(), layer * 0.05);
  EXPECT_GT(deduped["freed_bytes"].number(), layer * 0.9);
  expect_accounted();
  const std::vector<Json> items = host.headroom.json({"du"})["items"].elements();
  EXPECT_EQ(items.size(), 2U);
  for (const Json& item : items) {
    EXPECT_LT(item["exclusive"].number(), layer * 0.1) << "the twin has its blocks";
    EXPECT_NEAR(item["exclusive"].number() + item["shared"].number(), layer, layer * 0.1);
  }

  const Json pruned = host.headroom.json({"prune", "--free", "100%"}, 3);
  EXPECT_GT(pruned["freed_bytes"].number(), layer * 0.9);
  EXPECT_NEAR(pruned["planned_bytes"].number(), pruned["freed_bytes"].number(), layer * 0.05);
}

}  // namespace
}  // namespace headroom::test
