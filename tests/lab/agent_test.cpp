#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "base/text.h"
#include "store/state/ballast.h"
#include "tests/support/docker_host.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

class Agent : public testing::TestWithParam<DockerStore> {};

/// Takes every last block of a filesystem.
void fill_up(const Path& file) {
  const Fd filler{::open(file.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  off_t length = 0;
  for (off_t step = mib(64).count; step >= 4096; step /= 2) {
    while (::fallocate(filler.get(), 0, length, step) == 0) length += step;
  }
}

TEST_P(Agent, PullingThreeTimesTheDiskNeverFillsIt) {
  DockerHost host{{.store = GetParam(), .size = mib(320), .config = "min_age = 0\nballast = '8MiB'\n"}};
  // 27 MiB on disk each, where the low watermark is 15% of 320 less the filesystem's own.
  std::vector<std::string> images;
  for (int i = 0; i < 38; ++i) {
    const std::string name = fmt::format("image-{}", i);
    images.push_back(
        host.publish(name, {plain_layer(name, 6, mib(4)), noise_layer(mib(2), i), noise_layer(mib(1), 99)}));
  }
  RunningAgent agent{host.headroom};
  for (const std::string& image : images) {
    const ProcessResult pulled = host.docker.try_run({"pull", "--quiet", image});
    ASSERT_EQ(pulled.exit_code, 0) << pulled.err << agent.log();
  }
  EXPECT_TRUE(host.has(images.back()));
  EXPECT_FALSE(host.has(images.front()));
  const ProcessResult stopped = agent.stop();
  EXPECT_EQ(stopped.exit_code, 0);
  EXPECT_THAT(stopped.err, Not(HasSubstr(" error: ")));
  EXPECT_FALSE(std::filesystem::exists(host.headroom.state() / "agent.sock"));
}

TEST_P(Agent, APullInFlightCompletesWhileTheImagesOnItsBaseArePruned) {
  DockerHost host{
      {.store = GetParam(), .config = "min_age = 0\nballast = 0\n[watermarks]\nlow = '100MiB'\nhigh = '150MiB'\n"}};
  const std::string old = host.pull("old", {busybox_layer(), plain_layer("old", 6, mib(10))});
  const std::string fresh = host.publish("fresh", {busybox_layer(), noise_layer(mib(30), 1)});
  const RunningAgent agent{host.headroom};

  // Freezing the registry while a download is on disk holds the pull in flight for as long as the prune takes.
  const Path downloads = is_classic(GetParam())
                             ? host.docker.root() / "tmp"
                             : host.docker.containerd_root() / "io.containerd.content.v1.content/ingest";
  const pid_t registry = host.registry.pid("registry");
  ::kill(registry, SIGSTOP);
  Process pull{host.docker.invocation({"pull", "--quiet", fresh})};
  for (const Stopwatch waited; std::filesystem::is_empty(downloads) && pull.running() && waited.elapsed() < 60s;
       sleep_for(5ms)) {
    ::kill(registry, SIGCONT);
    sleep_for(1ms);
    ::kill(registry, SIGSTOP);
  }
  const Path filler = put(host.disk / "filler", std::string((host.disk.available().bytes - mib(95)).count, 'x'));
  EXPECT_TRUE(agent.logs("info: removed image " + old)) << agent.log();
  EXPECT_TRUE(pull.running());
  std::filesystem::remove(filler);
  ::kill(registry, SIGCONT);

  const ProcessResult pulled = pull.wait();
  EXPECT_EQ(pulled.exit_code, 0) << pulled.err;
  host.docker.run({"run", "--rm", "--network=none", fresh, "true"});
}

TEST_P(Agent, ReconnectsAfterTheEngineRestartsAndCatchesUp) {
  DockerHost host{{.store = GetParam(), .config = "min_age = 0\nballast = 0\n"}};
  const std::string first = host.pull("first", {busybox_layer(), plain_layer("first", 4, mib(10))});
  const std::string second = host.pull("second", {busybox_layer(), plain_layer("second", 4, mib(10))});
  const RunningAgent agent{host.headroom};
  host.docker.restart();
  host.pull("third", {plain_layer("third", 1, mib(1))});
  EXPECT_TRUE(agent.logs("scanned 3 items")) << agent.log();

  // The engine forgets this use when it restarts; only the agent, following its events, can know of it.
  const auto scans = [&] { return std::ranges::count(split(agent.log(), ' '), "scanned"); };
  const auto before = scans();
  host.docker.run({"run", "--rm", "--network=none", first, "true"});
  ASSERT_TRUE(eventually([&] { return scans() > before; }));
  host.docker.restart();
  host.headroom.json({"pin", "*/third"});
  EXPECT_THAT(names_in(host.prune(mib(20))["removed"]), testing::ElementsAre(second));
}

TEST_P(Agent, ScansGoOnWhileContainersComeAndGo) {
  DockerHost host{{.store = GetParam()}};
  const std::string image = host.pull("one", {busybox_layer()});
  const std::string churn =
      "for i in $(seq 12); do docker rm -v $(docker create --network=none -v /v \"$0\" true); done";
  Process jobs{host.docker.aimed_here({.arguments = {"bash", "-e", "-c", churn, image}, .timeout = 5min})};
  do {
    const Json status = host.headroom.json({"status"});
    ASSERT_THAT(status["warnings"].strings(), testing::IsEmpty());
  } while (jobs.running());
  EXPECT_EQ(jobs.wait().exit_code, 0);
}

TEST_P(Agent, RecoversFromACompletelyFullDiskThatHoldsItsState) {
  DockerHost host{{.store = GetParam(), .config = "min_age = 0\nballast = '16MiB'\n", .state_on_disk = true}};
  for (const char* name : {"a", "b", "c", "d"}) host.pull(name, {plain_layer(name, 4, mib(10))});
  RunningAgent agent{host.headroom};
  ASSERT_TRUE(agent.logs("16.0 MiB of ballast")) << agent.log();
  const Fd runner_log{::open((host.disk / "runner.log").c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
  const auto can_write = [&] { return ::write(runner_log.get(), "line\n", 5) == 5 && ::fsync(runner_log.get()) == 0; };

  agent.process().signal(SIGSTOP);
  fill_up(host.disk / "filler");
  ASSERT_FALSE(can_write());
  agent.process().signal(SIGCONT);
  const Stopwatch stuck;
  EXPECT_TRUE(eventually(can_write));
  fmt::print("the runner could write again after {:.2f} s\n", to_seconds(stuck.elapsed()));

  EXPECT_TRUE(agent.logs("released ballast")) << agent.log();
  EXPECT_TRUE(agent.logs("info: removed image")) << agent.log();
  const Ballast ballast{host.headroom.state()};
  EXPECT_TRUE(eventually([&] { return ballast.size().bytes == mib(16) && host.disk.available().bytes > mib(50); }))
      << agent.log();
  EXPECT_TRUE(host.has(host.registry.host() + "/d:1"));
  EXPECT_THAT(host.headroom.run({"why", "*/a"}).out, HasSubstr("was removed"));
}

TEST_P(Agent, ItsBallastLetsACommandPruneAFullDiskAfterItHasStopped) {
  DockerHost host{{.store = GetParam(), .config = "min_age = 0\nballast = '16MiB'\n", .state_on_disk = true}};
  const std::string image = host.pull("a", {plain_layer("a", 4, mib(10))});
  const std::string pinned = host.pull("b", {plain_layer("b", 4, mib(10))});
  host.headroom.json({"pin", pinned});
  ASSERT_TRUE(RunningAgent{host.headroom}.logs("16.0 MiB of ballast"));
  std::filesystem::resize_file(host.headroom.state() / "ledger.db-shm", 0);  // As when a job takes its blocks.
  fill_up(host.disk / "filler");

  EXPECT_EQ(host.headroom.run({"status"}).exit_code, 0);
  const Json pruned = host.headroom.json({"prune", "--free", "60MiB"}, 3);
  EXPECT_THAT(names_in(pruned["removed"]), testing::ElementsAre(image));
  EXPECT_NEAR(pruned["freed_bytes"].number(), pruned["planned_bytes"].number(), mib(1).real());
  EXPECT_EQ(Ballast{host.headroom.state()}.size().bytes, mib(16));
}

TEST_P(Agent, StopsAtTheLowWatermarkWhenTheHighOneIsOutOfReach) {
  DockerHost host{
      {.store = GetParam(), .config = "min_age = 0\nballast = 0\n[watermarks]\nlow = '60MiB'\nhigh = '300MiB'\n"}};
  const std::string older = host.pull("older", {plain_layer("older", 3, mib(10))});
  const std::string newer = host.pull("newer", {plain_layer("newer", 3, mib(10))});
  put(host.disk / "filler", std::string((host.disk.available().bytes - mib(45)).count, 'x'));
  {
    const RunningAgent trial{host.headroom, {"--dry-run"}};
    EXPECT_TRUE(trial.logs("would remove image " + older)) << trial.log();
  }
  EXPECT_TRUE(host.has(older));

  const RunningAgent agent{host.headroom};
  EXPECT_TRUE(agent.logs("MiB unaccounted")) << agent.log();
  EXPECT_FALSE(host.has(older));
  EXPECT_TRUE(host.has(newer));
}

INSTANTIATE_TEST_SUITE_P(Engines, Agent, testing::ValuesIn(kAllStores),
                         [](const auto& test) { return name_of(test.param); });

}  // namespace
}  // namespace headroom::test
