#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/scope_exit.h"
#include "base/text.h"
#include "os/mounts.h"
#include "tests/support/docker_host.h"
#include "tests/support/fake_registry.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

std::vector<Json> debris_in(const Headroom& headroom) {
  std::vector<Json> items = headroom.json({"du"})["items"].elements();
  std::erase_if(items, [](const Json& item) { return item["cause"].is_null(); });
  return items;
}

Json prune_all(const Headroom& headroom, const LabDaemon& engine) {
  return Json::parse(run_process(engine.aimed_here(headroom.invocation({"--json", "prune", "--free=100%"}))).out,
                     "the report");
}

bool grows_by(const LoopFilesystem& disk, Space before, Bytes more) {
  return eventually([&] { return disk.used().bytes >= before.bytes + more; });
}

TEST(DebrisOnCurrentDocker, ACancelledPullGoesOnceItIsIdleAndOneThatOnlyWaitsIsLeftAlone) {
  const DockerHost host{{.store = DockerStore::current_containerd, .filesystem = "ext4-in-memory", .size = mib(500)}};
  FakeRegistry slow;
  slow.stall_after(mib(4));
  const Space empty = host.disk.used();
  const std::string waiting = slow.add("waiting:1", make_image({noise_layer(mib(8), 1)}));
  Process running{host.docker.invocation({"pull", waiting})};
  ASSERT_TRUE(grows_by(host.disk, empty, mib(2)));
  // It has the same layer, and waits for the other's download.
  const std::string twin = slow.add("twin:1", make_image({noise_layer(mib(1), 2), noise_layer(mib(8), 1)}));
  Process queued{host.docker.invocation({"pull", twin})};
  {
    FakeRegistry remote;
    remote.stall_after(mib(160));
    const Process cancelled{
        host.docker.invocation({"pull", remote.add("large:1", make_image({remote.huge_layer(mib(400), false)}))})};
    ASSERT_TRUE(grows_by(host.disk, empty, mib(165))) << cancelled.err() << running.err();
    ::kill(-cancelled.pid(), SIGKILL);
    ASSERT_TRUE(eventually([&] { return debris_in(host.headroom).size() == 1; }));
  }
  const Json item = debris_in(host.headroom).at(0);
  EXPECT_THAT(item["name"].string(), HasSubstr("partial download"));
  EXPECT_NEAR(item["exclusive"].number(), mib(160).real(), mib(2).real());
  EXPECT_FALSE(item["last_used"].is_null());
  if (wall_time() < parse_rfc3339(item["last_used"].string()).value() + 30s) {
    EXPECT_THAT(item["kept"].string(), HasSubstr("may still be going on"));
  }
  EXPECT_THAT(host.status().dump(), HasSubstr("\"debris\""));

  while (!debris_in(host.headroom).at(0)["kept"].is_null()) {
    ASSERT_LT(wall_time(), parse_rfc3339(item["last_used"].string()).value() + 2min);
    sleep_for(3s);
  }
  const Json report = prune_all(host.headroom, host.docker);
  EXPECT_THAT(removed_names(report), ElementsAre(item["name"].string()));
  EXPECT_NEAR(report["freed_bytes"].number(), mib(160).real(), mib(2).real());
  slow.stall_after({});
  EXPECT_EQ(running.wait().exit_code, 0);
  EXPECT_EQ(queued.wait().exit_code, 0);
  EXPECT_TRUE(host.has(waiting) && host.has(twin));
}

TEST(DebrisWithBuildkitd, WhatTheMountOfAKilledExportHoldsIsNotPlannedUntilItIsUnmounted) {
  const LoopFilesystem disk{"ext4-in-memory", mib(300)};
  const LabRegistry registry;
  const LabBuildkit buildkit{disk / "buildkit"};
  const Headroom headroom{"min_age = 0\n" + buildkit.source()};
  const Scratch context;
  write_context(context.path(), push(runnable_image(mib(30), 2), registry.host() + "/base:1"), mib(1), 1);
  const auto mount = [&] {
    const std::vector<Mount> all = MountTable::own().all();
    const auto found = std::ranges::find_if(all, [&](const Mount& each) {
      return each.type == "overlay" && each.options.find(disk.path()) != std::string::npos && !each.option("upperdir");
    });
    return found == all.end() ? Path{} : found->point;
  };
  const Process build{buildkit.aimed_here(
      {{"sh", "-c",
        R"(buildctl build --frontend=dockerfile.v0 --local="context=$0" --local="dockerfile=$0" --output=type=tar | sleep 600)",
        context.path()}})};
  ASSERT_TRUE(eventually([&] { return build.err().find("sending tarball") != std::string::npos && !mount().empty(); }))
      << build.err();
  const Path point = mount();
  const ScopeExit tidy{[&] { run_process({{"sh", "-c", R"(umount "$0"; rmdir "$0")", point}}); }};
  const auto items = [&] {
    return names_in(Json::parse(output_of(buildkit.aimed_here(headroom.invocation({"--json", "du"}))), "du")["items"]);
  };
  EXPECT_THAT(items(), Not(Contains(HasSubstr("stale mount")))) << "while the export runs";

  ::kill(buildkit.pid("buildkitd"), SIGKILL);
  buildkit.restart();
  EXPECT_THAT(items(), Contains("stale mount " + point.native()));
  EXPECT_THAT(run_process(buildkit.aimed_here(headroom.invocation({"doctor"}))).out,
              AllOf(HasSubstr("stale mount"), HasSubstr("umount " + point.native())));
  const Json before = prune_all(headroom, buildkit);
  // More may come free meanwhile, as a builder collects its garbage a second after it has started.
  EXPECT_LE(before["planned_bytes"].bytes(), before["freed_bytes"].bytes() + kib(500));

  const Space mounted = disk.used();
  output_of({{"umount", point}});
  prune_all(headroom, buildkit);
  EXPECT_GT(mounted.bytes - disk.used().bytes, mib(30)) << "the unpacked base";
}

TEST(DebrisOnCurrentDocker, TheFolderThatAKilledDaemonWasUnpackingIsNamedAndNotDeleted) {
  const DockerHost host{{.store = DockerStore::current_classic, .filesystem = "ext4-in-memory"}};
  host.build("app", fmt::format("FROM {}\nRUN --mount=type=cache,target=/cache seq 9 >/cache/a\nRUN seq 9 >/b\n",
                                host.pull("base", {busybox_layer()})));
  host.docker.run({"create", "app", "true"});
  const Space before = host.disk.used();
  const Scratch folder;
  const Process import{host.docker.aimed_here({{"sh", "-c", R"((head -c 41M "$0"; sleep 600) | docker import -)",
                                                put(folder / "layer.tar", make_tar({{"large", noise(mib(60), 1)}}))}})};
  ASSERT_TRUE(grows_by(host.disk, before, mib(40)));
  EXPECT_THAT(debris_in(host.headroom), IsEmpty()) << "while it is unpacked";
  sleep_for(50ms);  // The kernel dates a process to a hundredth of a second.
  ::kill(host.docker.pid("dockerd"), SIGKILL);
  host.docker.restart();

  const std::vector<Json> debris = debris_in(host.headroom);
  ASSERT_EQ(debris.size(), 1U);
  EXPECT_THAT(debris[0]["name"].string(), HasSubstr("orphaned layer folder overlay2/"));
  EXPECT_NEAR(debris[0]["exclusive"].number(), mib(41).real(), mib(1).real());
  const std::string remedy = debris[0]["remedy"].string();
  EXPECT_THAT(host.headroom.run({"doctor"}).out, AllOf(HasSubstr("only by a person"), HasSubstr(remedy)));
  prune_all(host.headroom, host.docker);
  ASSERT_EQ(debris_in(host.headroom).size(), 1U);

  output_of({{"sh", "-c", remedy}});
  EXPECT_THAT(debris_in(host.headroom), IsEmpty());
  EXPECT_THAT(host.docker.run({"run", "--rm", "--network=none", "app", "cat", "/b"}), HasSubstr("9"));
}

/// Leaves an anonymous volume without a container, one with a container, one that only has such a name, and a stopped
/// container's log.
void expect_volumes_and_logs_to_be_named(const LabDaemon& engine, const std::string& source, const std::string& image) {
  const auto run = [&](const std::string& name, const std::string& option, const std::string& command) {
    engine.run({"run", "--detach", "--network=none", "--name", name, option, image, "sh", "-c", command});
    ASSERT_TRUE(eventually([&] { return engine.run({"inspect", "--format={{.State.Running}}", name}) == "false\n"; }));
  };
  const bool is_podman = source.find("podman") != std::string::npos;
  run("gone", "--volume=/data", "head -c 30m /dev/zero >/data/file");
  run("stopped", "--volume=/data", "head -c 2m /dev/zero >/data/file");
  run("named", "--volume=" + std::string(64, 'a') + ":/data", "head -c 2m /dev/zero >/data/file");
  run("chatty", is_podman ? "--log-driver=k8s-file" : "--log-driver=json-file",
      "busybox yes $(seq -s, 200) | head -c 9m");
  engine.run({"rm", "gone", "named"});

  Headroom headroom{"min_age = 0\n" + source};
  const std::vector<Json> debris = debris_in(headroom);
  ASSERT_EQ(debris.size(), 2U);
  EXPECT_EQ(debris[0]["kind"].string(), "anonymous-volume");
  EXPECT_NEAR(debris[0]["exclusive"].number(), mib(30).real(), kib(100).real());
  EXPECT_EQ(debris[1]["name"].string(), "log of chatty");
  EXPECT_GT(debris[1]["exclusive"].bytes(), mib(9));
  const std::string volume = debris[0]["name"].string();
  EXPECT_THAT(headroom.run({"doctor"}).out,
              AllOf(HasSubstr("volume rm " + volume), HasSubstr("rm chatty"), HasSubstr("truncate")));
  EXPECT_THAT(removed_names(prune_all(headroom, engine)), IsEmpty());

  headroom.configure("min_age = 0\n" + source + "remove_idle.anonymous_volumes = '1h'\n");
  EXPECT_THAT(removed_names(prune_all(headroom, engine)), IsEmpty());
  headroom.configure("min_age = 0\n" + source + "remove_idle.anonymous_volumes = 0\n");
  const Json report = prune_all(headroom, engine);
  EXPECT_THAT(removed_names(report), ElementsAre(volume));
  EXPECT_NEAR(report["freed_bytes"].number(), mib(30).real(), kib(500).real());
  EXPECT_EQ(split(engine.run({"volume", "ls", "--quiet"}), '\n').size(), 2U);
}

TEST(Debris, DockersAnonymousVolumesAndLargeLogsAreNamedAndTheVolumesGoOnlyByARule) {
  const DockerHost host{{.store = DockerStore::containerd, .filesystem = "ext4-in-memory"}};
  expect_volumes_and_logs_to_be_named(host.docker, host.docker.source(), host.pull("base", {busybox_layer()}));
}

struct PodmanDebris : testing::Test {
  LoopFilesystem disk{"ext4-in-memory", mib(200)};
  LabRegistry registry;
  LabPodman podman{disk / "storage"};
  std::string image = push(make_image({busybox_layer()}), registry.host() + "/base:1");
};

TEST_F(PodmanDebris, AnonymousVolumesAndLargeLogsAreNamedAndTheVolumesGoOnlyByARule) {
  expect_volumes_and_logs_to_be_named(podman, podman.source(), image);
}

TEST(DebrisOnCurrentPodman, AnonymousVolumesAndLargeLogsAreNamedAndTheVolumesGoOnlyByARule) {
  const LoopFilesystem disk{"ext4-in-memory", mib(200)};
  const LabRegistry registry;
  const LabPodman podman{PodmanRelease::current, disk / "storage"};
  expect_volumes_and_logs_to_be_named(podman, podman.source(),
                                      push(make_image({busybox_layer()}), registry.host() + "/base:1"));
}

TEST_F(PodmanDebris, TheContainerOfAKilledBuildGoesByARuleAndThatOfARunningOneNever) {
  const Headroom headroom{"min_age = 0\n" + podman.source() + "remove_idle.build_containers = 0\n"};
  const Scratch context;
  const auto build = [&](const WaitingStep& step, const char* name) {
    put(context / name, fmt::format("FROM {}\n{}\n", image, step.instruction()));
    Invocation invocation = podman.invocation({"build", "--network=none", "--file", context / name, context.path()});
    invocation.environment["TMPDIR"] = disk.path();
    return invocation;
  };
  WaitingStep first;
  Process killed{build(first, "killed")};
  first.await_start();
  killed.signal(SIGKILL);
  killed.wait();
  first.end();
  EXPECT_THAT(debris_in(headroom), IsEmpty()) << "it may be the service's";
  sleep_for(1100ms);  // A process that is about as old as a container may be its maker.
  podman.restart();
  ASSERT_TRUE(eventually([&] { return debris_in(headroom).size() == 1; }));
  const std::string name = debris_in(headroom).at(0)["name"].string();
  EXPECT_THAT(name, HasSubstr("working-container"));

  WaitingStep second;
  Process running{build(second, "running")};
  second.await_start();
  EXPECT_THAT(removed_names(prune_all(headroom, podman)), ElementsAre(name));
  second.end();
  EXPECT_EQ(running.wait().exit_code, 0);
}

}  // namespace
}  // namespace headroom::test
