#include <fmt/core.h>
#include <gmock/gmock.h>

#include <set>

#include "tests/support/program.h"
#include "tests/support/stores.h"

namespace headroom::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

/// Docker, its container builders, Podman and a workspace folder on one disk.
struct WholeHost {
  WholeHost(const std::string& filesystem, std::vector<std::string> builder_names)
      : disk{filesystem, gib(2)}, builders{std::move(builder_names)} {
    for (const std::string& builder : builders) docker.add_builder(builder);
    configure("");
  }

  void configure(const std::string& docker_keys) {
    headroom.configure("min_age = 0\n" + docker.source() + docker_keys + podman.source() +
                       path_source("directory", disk / "work/*"));
  }

  Invocation build(const std::string& builder, std::uint64_t seed, const std::string& more) const {
    const Path context = write_context(contexts / std::to_string(seed), base, mib(12), seed, more);
    return docker.invocation({"buildx", "build", "--builder", builder, "--network=none", "--provenance=false", "--push",
                              "--tag", fmt::format("{}/app:{}", registry.host(), seed), context});
  }

  void fill() const {
    const std::string step =
        R"(RUN --mount=type=cache,target=/cache ["/bin/busybox", "sh", "-c", "/bin/busybox cp /payload-* /cache/"])";
    std::uint64_t seed = 1;
    docker.run({"pull", base});
    output_of(build("default", seed++, step));
    for (const std::string& builder : builders) output_of(build(builder, seed++, step));
    podman.run(
        {"build", "--layers", "--network=none", write_context(contexts / "podman", base, mib(12), seed++, "ENV A=b")});
    for (int i = 0; i < 200; ++i) put(disk / fmt::format("work/job-{}/src/{}", i % 2, i), noise(kib(60), seed++));
  }

  Json status() const { return headroom.json({"status"})["filesystems"].elements().at(0); }

  /// Prunes all that may go, and checks the plan against what the disk then shows.
  Json prune_all() const {
    const Bytes before = disk.used().bytes;
    Json report = headroom.json({"prune", "--free", "100%"}, 3);
    const double freed = (before - disk.used().bytes).real();
    const double planned = report["planned_bytes"].number();
    fmt::print("planned {:.0f} bytes and freed {:.0f}\n", planned, freed);
    EXPECT_NEAR(freed, planned, std::max(0.05 * planned, mib(1).real())) << report.pretty();
    EXPECT_THAT(report["warnings"].strings(), IsEmpty());
    return report;
  }

  LoopFilesystem disk;
  std::vector<std::string> builders;
  Bytes empty = disk.used().bytes;
  LabRegistry registry;
  LabDocker docker{DockerStore::containerd, disk.path()};
  LabPodman podman{disk / "podman"};
  Scratch contexts;
  std::string base = push(runnable_image(mib(24), 100), registry.host() + "/base:1");
  Headroom headroom;
};

void check_one_budget(const WholeHost& host, const std::string& busy_builder) {
  host.fill();
  const Json status = host.status();
  const double unaccounted = status["unaccounted"].number() - host.empty.real();
  fmt::print("{:.0f} of {} bytes are unaccounted\n", unaccounted, status["used"].integer());
  EXPECT_NEAR(unaccounted, 0, 0.03 * status["used"].number()) << status.pretty();

  WaitingStep step;
  Process building{host.build(busy_builder, 50, step.instruction())};
  step.await_start();
  std::set<std::string> sources;
  for (const Json& removal : host.prune_all()["removed"].elements()) sources.insert(removal["source"].string());
  EXPECT_EQ(sources.size(), 3 + host.builders.size());

  step.end();
  const ProcessResult built = building.wait();
  EXPECT_EQ(built.exit_code, 0) << built.err;
}

TEST(WholeHost, OnePruneCoversDockerPodmanAndWorkspacesBesideARunningBuild) {
  check_one_budget(WholeHost{"ext4", {}}, "default");
}

TEST(WholeHostWithBuildkitd, OnePruneCoversTwoBuildersTooAndAbandonedOnesGoWhenEnabled) {
  WholeHost host{"ext4", {"one", "two"}};
  check_one_budget(host, "one");

  output_of(host.build("two", 60, ""));
  host.docker.run({"buildx", "stop", "two"});
  const Json stopped = item_named(host.headroom.json({"du"}), "buildx_buildkit_two0");
  EXPECT_GE(stopped["exclusive"].bytes(), mib(48));
  EXPECT_THAT(stopped["kept"].string(), HasSubstr("remove_idle.builders"));
  EXPECT_THAT(removed_names(host.prune_all()), Not(Contains(HasSubstr("buildx_buildkit"))));
  EXPECT_EQ(host.docker.run({"ps", "--format={{.Names}}"}), "buildx_buildkit_one0\n");

  output_of(host.build("one", 61, ""));
  host.configure("remove_idle.builders = 0\n");
  host.prune_all();
  EXPECT_EQ(host.docker.run({"ps", "--all", "--quiet"}) + host.docker.run({"volume", "ls", "--quiet"}), "");
}

TEST(WholeHostWithBuildkitd, OneBaseInEveryStoreIsKeptOnceOnXfsAndPlannedExactly) {
  const WholeHost host{"xfs", {"one", "two"}};
  host.fill();
  // The base is unpacked in four stores, and compressed in three.
  EXPECT_GE(host.headroom.json({"dedupe"})["freed_bytes"].bytes(), mib(24) * (3 + 2));
  host.docker.run({"create", "--network=none", host.base, "/bin/busybox"});
  EXPECT_GE(host.prune_all()["planned_bytes"].bytes(), mib(48));
}

}  // namespace
}  // namespace headroom::test
