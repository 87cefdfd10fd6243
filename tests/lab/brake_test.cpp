#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>

#include "base/parallel.h"
#include "base/text.h"
#include "os/freezer.h"
#include "store/state/ballast.h"
#include "tests/support/collision.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// With 300 MB available, and 570 MB of images that may go.
class TightHost : public BuildHost {
 public:
  TightHost() : BuildHost{Builder::classic, {.in_memory = true}} {
    for (const char* name : {"a", "b", "c"}) pull(name, {plain_layer(name, 38, mb(5))});
    leave_available(mb(300));
  }
};

/// The same command where the only freezer is a cgroup2 mount of its own, or where none can be written to.
Invocation with_cgroups(const std::string& mount_options, Invocation invocation) {
  invocation.arguments.insert(
      invocation.arguments.begin(),
      {"unshare", "--mount", "--propagation=slave", "sh", "-ec",
       fmt::format(
           R"(umount -l /sys/fs/cgroup; mount -t cgroup2 none /sys/fs/cgroup; mount -o remount,bind,{} /sys/fs/cgroup; exec "$@")",
           mount_options),
       "sh"});
  return invocation;
}

TEST(BrakeOnCurrentDocker, PausesOnlyWhatWritesToTheShortDiskAndSaysSo) {
  Collision collision;
  BuildHost& host = collision.host;
  const LoopFilesystem elsewhere{"ext4", mib(64)};
  collision.start("elsewhere", Collision::kEndlessWriting,
                  {"--workdir=/w", "--volume=" + elsewhere.path().native() + ":/w"});
  collision.start("exempt", Collision::kEndlessWriting, {"--label=headroom.brake=false"});
  const std::string address = free_address();
  host.headroom.configure(fmt::format("ballast = 0\n[http]\nlisten = '{}'\n{}", address, host.docker.source()));
  const RunningAgent& agent = host.agent.emplace(host.headroom);
  // The exempt one cannot be stopped, so it goes first.
  ASSERT_TRUE(eventually([&] { return collision.is_paused("one") && collision.is_paused("two"); })) << agent.log();
  EXPECT_EQ(host.docker.run({"exec", "one", "sh", "-c", "echo still there"}), "still there\n");

  const auto shows = [](const std::string& text) {
    return testing::Value(text, AllOf(HasSubstr("container one"), HasSubstr("so far"), HasSubstr("MiB left")));
  };
  EXPECT_TRUE(eventually([&] { return shows(host.headroom.run({"status"}).out); }))
      << host.headroom.run({"status"}).out;
  EXPECT_TRUE(eventually([&] { return shows(fetch(address, "/").body); }));
  EXPECT_THAT(fetch(address, "/metrics").body,
              AllOf(HasSubstr(R"(headroom_writer_paused_seconds{kind="container",name="one")"),
                    Not(HasSubstr(R"(headroom_pauses_total{kind="container"} 0)"))));

  host.docker.run({"rm", "--force", "two"});
  std::filesystem::remove(host.disk / "filler");
  EXPECT_TRUE(agent.logs("container one goes on")) << agent.log();
  EXPECT_FALSE(collision.is_paused("one"));
  for (const char* name : {"idle", "elsewhere", "exempt"})
    EXPECT_THAT(agent.log(), Not(HasSubstr(fmt::format("paused container {}", name))));
}

TEST(BrakeOnCurrentDocker, NothingStaysPausedWhateverEndsTheAgentOrPastTheLimit) {
  Collision collision;
  std::mt19937 dice{1};
  for (const int signal : {SIGKILL, SIGKILL, SIGKILL, SIGKILL, SIGTERM, SIGTERM, SIGSTOP})
    EXPECT_NO_THROW(collision.interrupt_agent(signal, dice));

  BuildHost& host = collision.host;
  for (const bool by_next_agent : {false, true}) {
    host.agent.emplace(host.headroom);
    ASSERT_TRUE(host.agent->logs("goes on after"));
    ASSERT_TRUE(eventually([&] { return collision.any_paused(); }));
    host.agent->process().signal(SIGSTOP);
    const pid_t guard = std::stoi(output_of({{"pgrep", "--parent", std::to_string(host.agent->process().pid())}}));
    ::kill(guard, SIGKILL);
    host.agent->process().signal(SIGKILL);
    host.agent.reset();
    if (by_next_agent) {
      const Headroom next;
      const RunningAgent agent{next};
    } else {
      host.headroom.json({"thaw"});
    }
    EXPECT_FALSE(collision.any_paused());
  }

  host.headroom.configure("ballast = 0\n[brake]\nlimit = '2s'\n" + host.docker.source());
  host.agent.emplace(host.headroom);
  EXPECT_TRUE(host.agent->logs("no room came within 2s")) << host.agent->log();
  EXPECT_TRUE(eventually([&] { return !collision.any_paused(); }));

  host.agent.reset();
  host.headroom.configure("ballast = 0\n[brake]\nenabled = false\n" + host.docker.source());
  host.agent.emplace(host.headroom);
  EXPECT_TRUE(host.agent->logs("what stays"));
  EXPECT_FALSE(eventually([&] { return collision.any_paused(); }, 1s));
  EXPECT_THAT(host.headroom.run({"doctor"}).out, HasSubstr("advice   brake"));
}

TEST(BrakeOnCurrentDocker, WorksThroughCgroupV2AndDoctorSaysWhenItCannot) {
  const TightHost host;
  const ProcessResult read_only = run_process(with_cgroups("ro", host.headroom.invocation({"doctor"})));
  EXPECT_THAT(read_only.out, AllOf(HasSubstr("problem  brake"), HasSubstr("ProtectControlGroups"))) << read_only.err;

  Process agent{with_cgroups("rw", host.headroom.invocation({"agent", "--verbose"}))};
  ASSERT_TRUE(eventually([&] { return agent.err().find("scanned") != std::string::npos; })) << agent.err();
  EXPECT_THAT(host.headroom.run({"doctor"}).out, HasSubstr("through cgroup v2"));
  const ProcessResult written =
      host.docker.try_run({"run", "--rm", "--network=none", host.base, "sh", "-c", write_zeros(mb(600))});
  EXPECT_EQ(written.exit_code, 0) << written.err << agent.err();
  EXPECT_THAT(agent.err(), HasSubstr("paused container"));
}

TEST(BrakeOnCurrentDocker, RunBrakesByItselfWhereNoAgentAnswers) {
  const TightHost host;
  const ProcessResult result =
      host.headroom.run({"run", "--job=own", "--", "sh", "-c", write_zeros(mb(600), host.disk / "zeros")});
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("job own was paused for"));
  const Json pause = host.headroom.json({"report"})["jobs"].elements().at(0)["pauses"].elements().at(0);
  EXPECT_EQ(pause["mount"].string(), host.disk.path());
  EXPECT_GT(pause["seconds"].number(), 0);
  EXPECT_THAT(host.headroom.run({"report", "--format=markdown"}).out, HasSubstr("**Pauses**"));
}

TEST(BrakeOnCurrentDocker, TheHooksBrakeByThemselvesWhereNoAgentAnswers) {
  const TightHost host;
  const Scratch context;
  const auto hook = [&](const char* name) { return join(host.headroom.invocation({"hook", name}).arguments, " "); };
  const std::string build =
      join(host.build_arguments(context.path(), fmt::format("RUN {}\n", write_zeros(mb(600)))), " ");
  const ProcessResult result = run_process(host.docker.aimed_here(
      {{"bash", "-ec", fmt::format("{}; docker {}; {}; true", hook("job-started"), build, hook("job-completed"))}}));
  EXPECT_EQ(result.exit_code, 0) << result.err;
  EXPECT_THAT(result.err, HasSubstr("headroom: this step is paused while room is made"));
  EXPECT_THAT(result.out, AllOf(HasSubstr("Pauses:"), HasSubstr("step RUN dd")));
}

TEST(BrakeOnCurrentDocker, SavesAWriterOfSmallFilesFromTheEndOfTheInodes) {
  const DockerHost host{
      {.store = DockerStore::current_classic, .size = mib(600), .inodes = 30000, .config = "ballast = '8MiB'\n"}};
  const std::string base = host.pull("base", {busybox_layer()});
  host.pull("many", {plain_layer("many", 20000, {10})});
  const RunningAgent agent{host.headroom};
  const ProcessResult result = host.docker.try_run(
      {"run", "--rm", "--network=none", base, "sh", "-ec", "for i in $(seq 20000); do echo $i >/tmp/$i; done"});
  EXPECT_EQ(result.exit_code, 0) << result.err << agent.log();
}

TEST(BrakeOnCurrentDocker, ABuildGetsAllOfTheBallastAndIsToldWhyItDies) {
  BuildHost host{Builder::classic, {.in_memory = true}};
  host.agent.emplace(host.headroom);
  ASSERT_TRUE(host.agent->logs("32.0 MiB of ballast"));
  host.leave_available(mb(300));
  const Scratch context;
  const ProcessResult fitted = host.docker.try_run(
      host.build_arguments(context.path(), fmt::format("RUN {} && rm /zeros\n", write_zeros(mb(329)))));
  EXPECT_EQ(fitted.exit_code, 0) << fitted.err << host.agent->log();
  EXPECT_TRUE(eventually([&] { return Ballast{host.docker.root()}.size().bytes == mib(32); })) << host.agent->log();

  const ProcessResult died =
      host.docker.try_run(host.build_arguments(context.path(), fmt::format("RUN {}\n", write_zeros(mb(600)))));
  EXPECT_NE(died.exit_code, 0);
  EXPECT_THAT(died.err, AllOf(HasSubstr("may run out of room"), HasSubstr("nothing more may be pruned; what stays:"),
                              HasSubstr("unaccounted")));
}

TEST(BrakeOnCurrentDocker, OfBuildsThatCollideTheOneNearestItsEndGoesFirstAndAllSucceed) {
  BuildHost host{Builder::classic, {.in_memory = true}};
  host.agent.emplace(host.headroom);
  host.leave_available(mb(700));
  // Each takes 400 MB. The second starts once the first has 300 MB of that.
  const Scratch first_context;
  const Scratch second_context;
  const std::string slowly = "for i in $(seq 10); do " + write_zeros(mb(10), "/$i") + "; sleep 0.3; done";
  Process first{host.docker.invocation(host.build_arguments(
      first_context.path(), fmt::format("RUN {}; echo far along; set -e; {}\n", write_zeros(mb(300)), slowly)))};
  ASSERT_TRUE(eventually([&] { return first.err().find(" far along\n") != std::string::npos; })) << first.err();
  const ProcessResult second =
      host.docker.try_run(host.build_arguments(second_context.path(), fmt::format("RUN {}\n", write_zeros(mb(400)))));
  EXPECT_FALSE(first.running());
  EXPECT_EQ(first.wait().exit_code, 0) << host.agent->log();
  EXPECT_EQ(second.exit_code, 0) << second.err << host.agent->log();
  EXPECT_THAT(second.err, HasSubstr("this step is paused"));
}

TEST(BrakeOnCurrentDocker, WhereNothingCanSaveBothOneBuildDiesAndRunStartsItAgain) {
  BuildHost host{Builder::classic, {.in_memory = true}};
  host.agent.emplace(host.headroom);
  host.leave_available(mb(800));
  // Both take 300 MB, and wait for the other before they take 400 MB more.
  const Scratch scratch;
  std::array<std::optional<Process>, 2> runs;
  for (std::size_t i = 0; i < runs.size(); ++i) {
    std::vector<std::string> words{"run", "--offline", "--need=1MB", fmt::format("--job=job-{}", i), "--", "docker"};
    const std::string steps = fmt::format("RUN {} && sleep 3 && {} && rm /zeros /{}\n", write_zeros(mb(300)),
                                          write_zeros(mb(400), fmt::format("/{}", i)), i);
    std::ranges::copy(host.build_arguments(scratch / std::to_string(i), steps), std::back_inserter(words));
    Invocation invocation = host.docker.aimed_here(host.headroom.invocation(words));
    invocation.timeout = 5min;
    runs[i].emplace(invocation);
  }
  int restarts = 0;
  for (std::optional<Process>& run : runs) {
    const ProcessResult result = run->wait();
    EXPECT_EQ(result.exit_code, 0) << result.err << host.agent->log();
    if (result.err.find("starts once more") == std::string::npos) continue;
    ++restarts;
    EXPECT_THAT(result.err, HasSubstr("there is no room for all who write"));
  }
  EXPECT_EQ(restarts, 1) << host.agent->log();
}

TEST(BrakeOnCurrentPodman, PausesItsContainersButNotAnExemptOne) {
  const LoopFilesystem disk{"ext4-in-memory", mb(1500)};
  const LabRegistry registry;
  const LabPodman podman{PodmanRelease::current, disk / "podman"};
  const auto pull = [&](const std::string& name, const TestLayer& layer) {
    std::string image = push(make_image({layer}), fmt::format("{}/{}:1", registry.host(), name));
    podman.run({"pull", image});
    return image;
  };
  const std::string base = pull("base", busybox_layer());
  for (const char* name : {"a", "b", "c"}) pull(name, plain_layer(name, 38, mb(5)));
  podman.run({"run", "--detach", "--name=exempt", "--label=headroom.brake=false", base, "sh", "-c",
              Collision::kEndlessWriting});
  const Headroom headroom{"ballast = '32MiB'\n" + podman.source()};
  const RunningAgent agent{headroom};
  output_of({{"fallocate", "-l", std::to_string((disk.available().bytes - mb(300)).count), disk / "filler"}});
  const ProcessResult result = podman.try_run({"run", "--rm", base, "sh", "-c", write_zeros(mb(600))});
  EXPECT_EQ(result.exit_code, 0) << result.err << agent.log();
  EXPECT_THAT(agent.log(), AllOf(HasSubstr("paused container"), Not(HasSubstr("paused container exempt"))));
}

}  // namespace
}  // namespace headroom::test
