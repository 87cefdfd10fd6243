#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "base/parallel.h"
#include "core/sources/docker/stores.h"
#include "tests/support/ci_runner.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kWaitForGo = "touch ../started; until [ -e ../go ]; do sleep 0.1; done\n";

class Hooks : public testing::Test {
 protected:
  static bool has_started(const GithubRunner& runner) { return std::filesystem::exists(runner.folder() / "started"); }
  std::vector<Json> jobs() const { return host.headroom.json({"status"})["jobs"].elements(); }
  Json report(const std::string& job) const {
    return host.headroom.json({"report", "--job", job})["jobs"].elements().at(0);
  }

  DockerHost host{
      {.store = DockerStore::containerd, .config = "min_age = 0\nballast = 0\n" + std::string{kRunnerGroup}}};
};

TEST_F(Hooks, OfTwoJobsThatDoNotBothFitOneWaitsUntilTheOtherIsKilled) {
  std::optional<RunningAgent> agent{host.headroom};
  const std::string need = std::to_string(host.disk.available().bytes.scaled(0.6).count);
  const GithubRunner one{host, "one", {"--need", need}};
  const GithubRunner two{host, "two", {"--need", need}};
  auto first = std::make_unique<Process>(one.job("a", kWaitForGo));
  auto second = std::make_unique<Process>(two.job("b", kWaitForGo));
  ASSERT_TRUE(eventually([&] { return (has_started(one) || has_started(two)) && jobs().size() == 2; })) << first->err();
  sleep_for(1s);
  ASSERT_NE(has_started(one), has_started(two));
  const bool one_runs = has_started(one);

  (one_runs ? first : second).reset();
  EXPECT_TRUE(eventually([&] { return has_started(one) && has_started(two); }));

  // The lease outlives the agent.
  agent.emplace(host.headroom);
  const GithubRunner three{host, "three", {"--need", need, "--wait", "1s"}};
  const ProcessResult refused = run_process(three.job("c", "true"));
  EXPECT_EQ(refused.exit_code, 3);
  EXPECT_THAT(refused.err, HasSubstr("reserved by other jobs"));
  EXPECT_THAT(refused.err, HasSubstr("it waited"));
}

TEST_F(Hooks, OnlyAnExplicitNeedFailsAJobAndAHopelessOneDoesNotWait) {
  const std::string pinned = host.pull("pinned", {plain_layer("pinned", 8, mib(10))});
  const std::string idle = host.pull("idle", {plain_layer("idle", 1, mib(10))});
  host.headroom.json({"pin", pinned});
  host.headroom.configure("min_age = 0\nballast = 0\n[jobs]\nneed = '85%'\n" + (kRunnerGroup + host.docker.source()));
  const RunningAgent agent{host.headroom};

  const ProcessResult refused = run_process(GithubRunner{host, "one", {"--need", "85%"}}.job("a", "true"));
  EXPECT_EQ(refused.exit_code, 3);
  EXPECT_THAT(refused.err, HasSubstr("pinned (most in " + pinned));
  EXPECT_THAT(refused.err, HasSubstr("no wait could help"));
  EXPECT_TRUE(host.has(idle));
  EXPECT_THAT(run_process(GithubRunner{host, "one", {"--need", "95%"}}.job("a", "true")).err,
              HasSubstr("jobs.max_need"));

  const ProcessResult warned = run_process(GithubRunner{host, "one"}.job("b", "true"));
  EXPECT_EQ(warned.exit_code, 0);
  EXPECT_THAT(warned.err, HasSubstr("may run out of room"));
  EXPECT_TRUE(host.has(idle));
}

TEST_F(Hooks, AnImageThatAJobBuiltStaysUnderPressureUntilTheJobEnds) {
  const std::string base = host.publish("base", {busybox_layer()});
  const std::string idle = host.pull("idle", {plain_layer("idle", 1, mib(10))});
  const RunningAgent agent{host.headroom};
  const GithubRunner runner{host, "one"};
  const std::string built = host.registry.host() + "/built:1";
  Process job{
      runner.job("build", fmt::format("printf 'FROM {0}\\nRUN head -c 20000000 /dev/zero >/a\\n' >Dockerfile\n"
                                      "docker build -q --network=none -t {1} -t unpushed .\n"
                                      "docker build -q --network=none -t other --label a=b .\n{2}docker push -q {1}",
                                      base, built, kWaitForGo))};
  ASSERT_TRUE(eventually([&] { return has_started(runner) || !job.running(); }));
  const Path filler = put(host.disk / "filler", std::string((host.disk.available().bytes - mib(5)).count, 'x'));
  EXPECT_TRUE(agent.logs("held by jobs")) << agent.log() << job.err();
  EXPECT_TRUE(eventually([&] { return !host.has(idle); })) << agent.log();
  EXPECT_TRUE(host.has(built));

  put(runner.folder() / "go", "");
  const ProcessResult result = job.wait();
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_TRUE(eventually([&] { return !host.has(built) && !host.has("other"); })) << agent.log();
  EXPECT_THAT(read_file(runner.folder() / "summary.md").value_or(""), HasSubstr("Disk use"));
}

TEST_F(Hooks, OverlappingJobsAreEachMeasuredByWhatIsTheirOwnAndExpectedToNeedItAgain) {
  const std::string small = host.publish("small", {plain_layer("small", 2, mib(10))});
  const std::string large = host.publish("large", {plain_layer("large", 9, mib(10))});
  const RunningAgent agent{host.headroom};
  const GithubRunner one{host, "one"};
  const GithubRunner two{host, "two"};
  // An image that no command is seen to name is divided among the jobs, so a second command lingers over each.
  const auto pull = [](const std::string& image) {
    return fmt::format("docker pull -q {0}; docker save {0} | (sleep 2; cat >/dev/null)", image);
  };
  Process first{one.job(
      "small", fmt::format("{}{}; head -c 5242880 /dev/zero >file; touch ../done; sleep 1", kWaitForGo, pull(small)))};
  ASSERT_TRUE(eventually([&] { return has_started(one); }));
  output_of(two.job("large", fmt::format("{0}; touch {1}/go; until [ -e {1}/done ]; do sleep 0.1; done", pull(large),
                                         one.folder().native())));
  ASSERT_EQ(first.wait().exit_code, 0);

  EXPECT_NEAR(report("*/small")["left_behind"].number(), mib(25).real(), mib(2).real());
  EXPECT_NEAR(report("*/large")["left_behind"].number(), mib(90).real(), mib(2).real());
  EXPECT_THAT(output_of(two.job("large", "true")), HasSubstr("(history)"));
  EXPECT_NEAR(report("*/large")["predicted"].number(), mib(90).real() * 1.15, mib(3).real());
}

TEST_F(Hooks, TheJobRunsWhateverTroubleHeadroomIsIn) {
  const GithubRunner runner{host, "one", {"--need", "10MiB"}};
  const auto expect_job_to_run = [&](const char* warning) {
    const ProcessResult result = run_process(runner.job("a", "echo the job ran"));
    EXPECT_EQ(result.exit_code, 0) << result.err;
    EXPECT_THAT(result.out, HasSubstr("the job ran"));
    EXPECT_THAT(result.err, HasSubstr(warning));
  };
  {
    RunningAgent agent{host.headroom};
    agent.process().signal(SIGSTOP);
    expect_job_to_run("stopped answering");
    agent.process().signal(SIGCONT);
  }
  expect_job_to_run("without a lease");

  put(host.headroom.state() / "index.db", std::string(8192, 'x'));
  for (const char* side : {"index.db-wal", "index.db-shm"}) std::filesystem::remove(host.headroom.state() / side);
  {
    const RunningAgent agent{host.headroom};
    EXPECT_THAT(agent.log(), HasSubstr("set aside"));
    EXPECT_THAT(output_of(runner.job("a", "true")), HasSubstr("has reserved 10.0 MiB"));
  }

  ::kill(host.docker.pid("dockerd"), SIGSTOP);
  const ProcessResult hung =
      host.headroom.run({"hook", "job-started", "--need", "1PB", "--wait", "0", "--timeout", "1s"});
  ::kill(host.docker.pid("dockerd"), SIGCONT);
  EXPECT_EQ(hung.exit_code, 0);
  EXPECT_THAT(hung.err, HasSubstr("did not finish within 1s"));
  EXPECT_THAT(hung.err, HasSubstr("less than the"));
}

TEST_F(Hooks, AsStepsWithoutAnAgentTheySampleTheJobAndWriteItsHistory) {
  const Scratch context;
  put(context / "Dockerfile",
      fmt::format("FROM {}\nRUN head -c 30000000 /dev/zero >/a\n", host.publish("base", {busybox_layer()})));
  const auto step = [&](const std::vector<std::string>& arguments) {
    return output_of(host.docker.aimed_here(host.headroom.invocation(arguments)));
  };
  step({"hook", "job-started", "--job", "steps"});
  host.docker.run({"build", "--network=none", "--tag=app", context.path()});
  const Path passing = put(host.disk / "passing", std::string(mib(150).count, 'x'));
  EXPECT_TRUE(eventually([&] { return jobs().at(0)["peak"].bytes() > mib(120); })) << "only a sample sees that file";
  std::filesystem::remove(passing);
  step({"hook", "job-completed", "--history", context / "history.json", "--tag=app", context.path()});

  EXPECT_NEAR(report("steps")["left_behind"].number(), 63e6, 5e6);
  EXPECT_THAT(jobs(), testing::IsEmpty());
  const Headroom elsewhere;
  EXPECT_THAT(
      elsewhere
          .run({"plan", "--json", "--free=1GB", "--tag=app", "--history", context / "history.json", context.path()})
          .out,
      HasSubstr("\"history\""));
}

TEST_F(Hooks, JobsOfGitlabsDockerExecutorAreKnownByTheirContainers) {
  const std::string image = host.pull("job", {busybox_layer()});
  const RunningAgent agent{host.headroom};
  const std::string label = "--label=com.gitlab.gitlab-runner.";
  host.docker.run({"run", "--detach", "--name=build", "--network=none", label + "job.id=7",
                   label + "job.url=https://git.example/team/app/-/jobs/7", image, "sh", "-c",
                   "head -c 9000000 /dev/zero >/a; exec sleep 600"});
  ASSERT_TRUE(eventually([&] { return jobs().size() == 1 && report("team/app")["peak"].bytes() > mib(8); }))
      << agent.log();
  host.docker.run({"rm", "--force", "build"});
  EXPECT_EQ(host.headroom.json({"why", image})["items"].elements().at(0)["kept"].string(), "held by the job team/app");
  EXPECT_TRUE(eventually([&] { return jobs().empty(); }));
}

TEST_F(Hooks, TheOperatorsCommandsRunWhenRoomRunsOutAndWhenItIsBack) {
  const Scratch marks;
  host.headroom.configure(
      fmt::format("ballast = 0\n[jobs]\non_no_room = ['touch', '{0}/offline']\non_room = ['rm', '{0}/offline']\n{1}",
                  marks.path().native(), host.docker.source()));
  std::optional<RunningAgent> agent{host.headroom};
  const Path filler = put(host.disk / "filler", std::string((host.disk.available().bytes - mib(20)).count, 'x'));
  ASSERT_TRUE(eventually([&] { return std::filesystem::exists(marks / "offline"); })) << agent->log();
  agent.reset();
  std::filesystem::remove(filler);
  agent.emplace(host.headroom);
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(marks / "offline"); })) << agent->log();
}

TEST_F(Hooks, NoBuildCacheGoesWhileABuildOnAPulledBaseMayBeAboutToExport) {
  const std::string base = host.pull("base", {busybox_layer()});
  host.build("other", fmt::format("FROM {}\nRUN head -c 9000000 /dev/zero >/other\n", base));
  host.docker.run({"rmi", "other"});
  const Scratch context;
  put(context / "Dockerfile", fmt::format("FROM {}\nRUN echo waiting; sleep 600\n", base));
  {
    Process build{host.docker.invocation({"build", "--network=none", "--progress=plain", context.path()})};
    ASSERT_TRUE(eventually([&] { return build.err().find(" waiting\n") != std::string::npos; })) << build.err();
    EXPECT_THAT(host.prune(gib(1), {}, 3)["removed"].dump(), Not(HasSubstr("build-cache")));
    EXPECT_THAT(host.headroom.json({"du", "--all"}).dump(), HasSubstr("could fail a running build"));

    DockerApi api{host.docker.socket()};
    api.negotiate();
    EXPECT_FALSE(records_must_wait(Folder::open(host.docker.root()).value(), api.records_in_use(), wall_time() + 1min));
  }
  EXPECT_TRUE(
      eventually([&] { return host.prune(gib(1), {}, 3)["removed"].dump().find(">/other") != std::string::npos; }));
}

TEST_F(Hooks, ABuildKeepsTheCachedStageThatItCopiesFrom) {
  const std::string base = host.publish("base", {busybox_layer()});
  const std::string stages = fmt::format(
      "FROM {0} AS first\nRUN head -c 9000000 /dev/zero >/big; echo >/made\n"
      "FROM {0}\nCOPY --from=first /made /\n",
      base);
  host.build("other", fmt::format("FROM {}\nRUN head -c 9000000 /dev/zero >/other\n", base));
  host.build("app", stages);
  const Scratch context;
  put(context / "Dockerfile", stages + "RUN echo waiting; sleep 600\n");
  Process build{host.docker.invocation({"build", "--network=none", "--progress=plain", context.path()})};
  ASSERT_TRUE(eventually([&] { return build.err().find(" waiting\n") != std::string::npos; })) << build.err();
  host.docker.run({"rmi", "other"});
  const std::string removed = host.prune(gib(1), {}, 3)["removed"].dump();
  EXPECT_THAT(removed, testing::AllOf(HasSubstr(">/other"), Not(HasSubstr(">/big"))));
}

TEST_F(Hooks, BusyRunnersNeitherFillTheDiskNorLoseAnImageBesideALongJob) {
  constexpr int kJobs = 16;
  const std::string base = host.pull("base", {busybox_layer()});
  host.headroom.json({"pin", base});  // docs/sources.md tells of the moment in which losing it fails a build.
  std::vector<std::string> scripts;
  scripts.reserve(kJobs);
  for (int i = 0; i < kJobs; ++i) scripts.push_back(busy_job(host, i, mib(40), base));
  const RunningAgent agent{host.headroom};
  const GithubRunner slow{host, "slow"};
  Process long_job{slow.job("long", fmt::format("docker pull -q {0}\n{1}docker image inspect {0}",
                                                host.publish("long", {noise_layer(mib(1), 1)}), kWaitForGo))};
  ASSERT_TRUE(eventually([&] { return has_started(slow); })) << long_job.err();

  const std::deque<GithubRunner> runners = four_runners(host, "48MiB");
  parallel_for(4, 4, [&](std::size_t number) {
    const GithubRunner& runner = runners[number];
    for (std::size_t i = number; i < kJobs; i += 4) {
      const ProcessResult result = run_process(runner.job(fmt::format("job-{}", i), scripts[i]));
      EXPECT_EQ(result.exit_code, 0) << result.err;
    }
  });
  put(slow.folder() / "go", "");
  EXPECT_EQ(long_job.wait().exit_code, 0);
  EXPECT_THAT(agent.log(), Not(HasSubstr("is full")));
}

}  // namespace
}  // namespace headroom::test
