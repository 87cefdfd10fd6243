#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "base/scope_exit.h"
#include "base/text.h"
#include "tests/support/build_host.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

Json last_run_of(const Headroom& headroom, const std::string& job) {
  return headroom.json({"report", "--job", job})["jobs"].elements().at(0);
}

class JobFigures : public testing::TestWithParam<Builder> {
 protected:
  /// Without the margin that is added to a peak.
  double next_need(const GithubRunner& runner, const std::string& job) const {
    output_of(runner.job(job, "true"));
    return last_run_of(host.headroom, "*/" + job)["predicted"].number() / 1.15;
  }

  BuildHost host{GetParam(), {.in_memory = true}};
};

TEST_P(JobFigures, CountPassingFilesAndWhatTheDeadHadWrittenButNotWhatOthersWrote) {
  host.agent.emplace(host.headroom);
  const GithubRunner one{host, "one"};
  const GithubRunner two{host, "two"};
  const auto build = [&](const GithubRunner& runner, const std::string& command) {
    return host.build_script(runner.folder() / "context", fmt::format("RUN {}\n", command));
  };
  {
    // A small build, and a stranger on the same disk, run beside it.
    Process small{two.job("small", build(two, fmt::format("{} && echo waiting && sleep 5", write_zeros(mb(50)))))};
    ASSERT_TRUE(eventually([&] { return small.err().find(" waiting\n") != std::string::npos; })) << small.err();
    output_of({{"sh", "-c", write_zeros(mb(200), host.disk / "strangers")}});
    // Writers are counted once a second at least.
    output_of(one.job("passing", build(one, write_zeros(mb(600)) + " && sleep 2 && rm /zeros")));
    ASSERT_EQ(small.wait().exit_code, 0);
  }
  EXPECT_NEAR(next_need(one, "passing"), 600e6, 30e6);
  EXPECT_NEAR(next_need(two, "small"), 50e6, 10e6);

  const GithubRunner three{host, "three", {"--need", "1MB"}};
  Process beside{three.job("beside", "touch ../started; sleep 600")};
  ASSERT_TRUE(eventually([&] { return exists(three.folder() / "started"); }));
  host.docker.run(
      {"buildx", "prune", "--all", "--force", GetParam() == Builder::container ? "--builder=ci" : "--builder=default"});
  host.leave_available(mb(400));
  EXPECT_NE(run_process(one.job("dead", build(one, write_zeros(mb(900))))).exit_code, 0);
  EXPECT_TRUE(last_run_of(host.headroom, "*/dead")["peak_is_lower_bound"].boolean());
  std::filesystem::remove(host.disk / "filler");
  EXPECT_GT(next_need(one, "dead"), 400e6);
}

TEST_P(JobFigures, CountImportedCache) {
  const Scratch context;
  const std::string steps = fmt::format("RUN {}\n", write_zeros(mib(400) + mb(1)));
  std::vector<std::string> flags = host.push_as("app:1");
  flags.emplace_back("--cache-to=type=inline");
  host.docker.run(host.build_arguments(context.path(), steps, flags));
  host.docker.try_run({"rmi", host.registry.host() + "/app:1"});
  host.docker.run(
      {"buildx", "prune", "--all", "--force", GetParam() == Builder::container ? "--builder=ci" : "--builder=default"});

  host.agent.emplace(host.headroom);
  const GithubRunner runner{host, "one"};
  const ProcessResult result = run_process(runner.job(
      "imports", host.build_script(runner.folder() / "context", steps + "RUN cat /zeros >/dev/null\n",
                                   {"--output=type=cacheonly", "--cache-from=" + host.registry.host() + "/app:1"})));
  ASSERT_EQ(result.exit_code, 0) << result.err;
  ASSERT_THAT(result.err, testing::Not(HasSubstr("records out")));
  EXPECT_NEAR(last_run_of(host.headroom, "*/imports")["left_behind"].number(), mib(400).real(), mib(10).real());
}

TEST_P(JobFigures, AJobWaitsForOneThatIsExporting) {
  const std::string need = std::to_string((host.disk.available().bytes - mb(150)).count);
  const GithubRunner one{host, "one"};
  host.headroom.configure("ballast = '32MiB'\n[jobs]\nmax_need = '100%'\n" + (kRunnerGroup + host.docker.source()));
  host.agent.emplace(host.headroom);
  const GithubRunner two{host, "two", {"--need", need, "--wait", "100s"}};
  const std::string step = noise_step({mb(300).count / host.copies()}, "echo made && sleep 1");
  Process first{one.job("a", host.build_script(one.folder() / "context", step, host.push_as("app:1")))};
  ASSERT_TRUE(eventually([&] { return first.err().find(" made\n") != std::string::npos; })) << first.err();
  std::optional<Process> second;
  {
    const pid_t registry = host.registry.pid("registry");
    ::kill(registry, SIGSTOP);  // The export cannot end.
    const ScopeExit go_on{[&] { ::kill(registry, SIGCONT); }};
    ASSERT_TRUE(eventually([&] { return first.err().find("exporting layers") != std::string::npos; })) << first.err();
    second.emplace(two.job("b", "true"));
    ASSERT_TRUE(eventually(
        [&] { return host.headroom.json({"status"})["jobs"].elements().size() == 2 || !second->running(); }));
    sleep_for(4s);
    EXPECT_TRUE(second->running()) << second->err();
  }
  EXPECT_EQ(first.wait().exit_code, 0);
  const ProcessResult waited = second->wait();
  EXPECT_EQ(waited.exit_code, 0) << waited.err;
  EXPECT_THAT(waited.out, HasSubstr("it waited"));
}

INSTANTIATE_TEST_SUITE_P(, JobFigures, testing::ValuesIn(kAllBuilders),
                         [](const auto& test) { return name_of(test.param); });

TEST(JobsOnCurrentDocker, ABuildIsNotChargedForWhatFillsItsWorkspacesDisk) {
  BuildHost host{Builder::containerd};
  const LoopFilesystem workspace{"ext4-in-memory", mb(500)};
  for (const bool with_agent : {false, true}) {
    if (with_agent) host.agent.emplace(host.headroom);
    std::vector<std::string> words{"run", "--job=build", "--", "docker"};
    std::ranges::copy(host.build_arguments(workspace / "app", noise_step(mb(40), "echo made && sleep 2")),
                      std::back_inserter(words));
    Invocation invocation = host.docker.aimed_here(host.headroom.invocation(words));
    invocation.folder = workspace / "app";
    Process run{invocation};
    ASSERT_TRUE(eventually([&] { return run.err().find(" made\n") != std::string::npos; })) << run.err();
    output_of({{"sh", "-c", write_zeros(mb(200), workspace / fmt::format("unrelated-{}", with_agent))}});
    ASSERT_EQ(run.wait().exit_code, 0);
    EXPECT_NEAR(last_run_of(host.headroom, "build")["peak"].number(), 40e6, 5e6);
  }
}

TEST(JobsOnCurrentDocker, RootsOnTwoMountsOfOneFilesystemGetOneReservationUnderItsTopmostMount) {
  for (const bool private_mount : {false, true}) {
    const LoopFilesystem disk{"ext4", gib(4)};
    if (private_mount) disk.make_private();
    const Scratch elsewhere;
    std::filesystem::create_directory(disk / "containerd");
    output_of({{"mount", "--bind", disk / "containerd", elsewhere.path()}});
    const ScopeExit unmount{[&] { run_process({{"umount", "--lazy", elsewhere.path()}}); }};
    const LabRegistry registry;
    const LabDocker docker{DockerStore::current_containerd, disk.path(), elsewhere.path()};
    const Headroom headroom{docker.source()};
    put(disk / "app/Dockerfile",
        fmt::format("FROM {}\nCOPY data /\n", push(make_image({busybox_layer()}), registry.host() + "/base:1")));
    put(disk / "app/data", noise(mib(20), 1));
    const auto in_app = [&](const std::vector<std::string>& words) {
      Invocation invocation = docker.aimed_here(headroom.invocation(words));
      invocation.folder = disk / "app";
      return output_of(invocation);
    };
    const Json plan = Json::parse(in_app({"plan", "--json", "--tag=app", "."}), "the plan");
    in_app({"run", "--job=app", "--", "docker", "build", "--tag=app", "."});
    const std::vector<Json> disks = last_run_of(headroom, "app")["filesystems"].elements();
    ASSERT_EQ(disks.size(), 1U);
    EXPECT_EQ(disks[0]["mount"].string(), disk.path());
    EXPECT_GE(disks[0]["predicted"].bytes(), mib(60));
    EXPECT_EQ(disks[0]["predicted"].bytes(), plan["peak"]["high"].bytes()) << plan.pretty();
  }
}

TEST(JobsOnCurrentDocker, SixThatNobodyHasSeenBeforeStartAtOnceAndAllSucceed) {
  BuildHost host{Builder::containerd, {.size = mb(1000), .in_memory = true}};
  host.agent.emplace(host.headroom);
  const Outcomes outcomes = run_first_time_jobs(host);
  EXPECT_EQ(outcomes.succeeded, 6) << outcomes.errors << host.agent->log();
  const std::vector<Json> jobs = host.headroom.json({"report", "--since=1h"})["jobs"].elements();
  EXPECT_GE(std::ranges::count_if(jobs, [](const Json& job) { return job["waited_seconds"].number() > 1; }), 3);
  for (const Json& job : jobs) EXPECT_NEAR(job["peak"].number(), 0.3 * 870e6, 50e6) << job["job"].string();
}

}  // namespace
}  // namespace headroom::test
