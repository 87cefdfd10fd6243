#include <gmock/gmock.h>

#include <csignal>

#include "core/host/job_context.h"
#include "tests/support/lab.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

TEST(Run, PassesOnArgumentsInputOutputAndExitCode) {
  const Headroom headroom;
  Invocation invocation = headroom.invocation(
      {"run", "--", "sh", "-c", R"(cat; printf '<%s>' "$@"; exit 7)", "sh", "[a,b]", "", "--json", "--"});
  invocation.input = "input";
  const ProcessResult result = run_process(invocation);
  EXPECT_EQ(result.out, "input<[a,b]><><--json><-->");
  EXPECT_EQ(result.exit_code, 7);
  EXPECT_EQ(headroom.run({"run", "--", "no-such-program"}).exit_code, 127);
  EXPECT_EQ(headroom.run({"run", "--", "sh", "-c", "kill -9 $$"}).exit_code, 137);
  EXPECT_EQ(headroom.run({"run"}).exit_code, 2);
  EXPECT_EQ(headroom.run({"run", "--serial", "--", "make"}).exit_code, 2);

  const ProcessResult refused = headroom.run({"run", "--need", "1PB", "--", "echo", "ran"});
  EXPECT_EQ(refused.exit_code, 3);
  EXPECT_EQ(refused.out, "");
}

TEST(Hook, CompletedChecksBudgetsOnlyWhenAskedTo) {
  const Headroom headroom;
  const Scratch workspace;
  put(workspace / ".headroom.toml", "[budget]\nleft_behind = '1MiB'\n");
  const auto job = [&](const std::vector<std::string>& options) {
    Invocation install = headroom.invocation({"hook", "install", "github", "--dir", workspace / "hooks"});
    install.arguments.insert(install.arguments.end(), options.begin(), options.end());
    output_of(install);
    return run_process(
        {.arguments = {"sh", "-ec",
                       ". hooks/job-started.sh; head -c 3000000 /dev/urandom >data; . hooks/job-completed.sh; true"},
         .environment = {{"GITHUB_ACTIONS", "true"},
                         {"GITHUB_WORKSPACE", workspace.path()},
                         {"RUNNER_NAME", "one"},
                         {"GITHUB_STEP_SUMMARY", workspace / "summary"}},
         .folder = workspace.path()});
  };
  EXPECT_EQ(job({}).exit_code, 0);
  const ProcessResult over = job({"--check-budgets"});
  EXPECT_EQ(over.exit_code, 3);
  EXPECT_THAT(over.out, HasSubstr("OVER"));
  EXPECT_EQ(job({"--max-left-behind", "1GB"}).exit_code, 0);
  put(workspace / ".headroom.toml", "[budget]\nleft_behind = 'lots'\n");
  const ProcessResult unreadable = job({"--check-budgets"});
  EXPECT_EQ(unreadable.exit_code, 0);
  EXPECT_THAT(unreadable.err, HasSubstr("left_behind"));
  EXPECT_EQ(job({"--max-left-behind", "1MiB"}).exit_code, 3);
}

TEST(Run, GivesItsWorkspaceToItsProjectAndReplayCountsEachJob) {
  const Scratch work;
  const Headroom headroom{"[[source]]\nkind = 'directory'\npath = '" + (work / "*").native() + "'\n"};
  for (const char* folder : {"even", "odd"}) create_directory(work / folder);
  for (int job = 0; job < 13; ++job) {
    const std::string project = job % 2 == 0 ? "acme/even" : "acme/odd";
    Invocation run =
        headroom.invocation({"run", "--project", project, "--", "sh", "-c", "head -c 100000 /dev/urandom >>data"});
    run.folder = work / project.substr(5);
    output_of(run);
  }
  const std::vector<Json> projects = headroom.json({"du", "--by", "project"})["projects"].elements();
  ASSERT_EQ(projects.size(), 3U);
  EXPECT_EQ(projects[0]["name"].string(), "acme/even");
  EXPECT_NEAR(projects[0]["exclusive"].number(), 700'000, 20'000);
  EXPECT_THAT(headroom.run({"du", "--project", "*/odd"}).out, AllOf(HasSubstr("acme/odd"), Not(HasSubstr("even"))));
  EXPECT_EQ(headroom.run({"du", "--by", "colour"}).exit_code, 2);
  EXPECT_EQ(headroom.json({"replay"})["jobs"].integer(), 13 + 1) << "the folders were made outside a job";
  EXPECT_EQ(headroom.json({"report", "--since", "1h"})["benefit"]["estimate"]["jobs"].integer(), 14);
  EXPECT_THAT(headroom.run({"report", "--since", "1h"}).out, HasSubstr("An estimate, from a replay of 14 jobs"));
}

TEST(Run, PassesOnSignals) {
  const Headroom headroom;
  Process process{headroom.invocation(
      {"run", "--", "sh", "-c", "trap 'exit 9' TERM; echo trapping >&2; while :; do sleep 0.05; done"})};
  ASSERT_TRUE(eventually([&] { return process.err().find("trapping") != std::string::npos; }));
  process.signal(SIGTERM);
  EXPECT_EQ(process.wait().exit_code, 9);
}

TEST(Run, GoesOnWhenTheLedgerIsDamaged) {
  const Headroom headroom;
  put(headroom.state() / "ledger.db", std::string(8192, 'x'));
  const ProcessResult result = headroom.run({"run", "--", "echo", "ran"});
  EXPECT_EQ(result.out, "ran\n");
  EXPECT_THAT(result.err, HasSubstr("without a lease"));
}

class Report : public testing::Test {
 protected:
  /// Records a job without running one, as other tests write to the same disk meanwhile.
  void record(const std::string& job, Bytes peak) {
    std::filesystem::create_directories(headroom.state());
    Ledger ledger{headroom.state() / Ledger::kFileName};
    const TimePoint now = wall_time();
    const Lease lease{.job = job,
                      .asked = now,
                      .admitted = now,
                      .ended = now,
                      .disks = {{.mount = "/", .written = {mib(10)}, .peak = {peak}}},
                      .parts = {{"image", job, mib(10)}}};
    ledger.close_lease(ledger.update_leases([&](std::vector<Lease>& leases) { leases.push_back(lease); }).back());
  }

  ProcessResult report(std::vector<std::string> arguments) const {
    arguments.insert(arguments.begin(), "report");
    Invocation invocation = headroom.invocation(arguments);
    invocation.folder = put(repository / "sub/file", "").parent_path();
    invocation.environment["GITHUB_STEP_SUMMARY"] = repository / "summary.md";
    return run_process(invocation);
  }

  Headroom headroom;
  Scratch repository;
};

TEST_F(Report, ExitsWithThreeOverABudgetFromTheRepositoryOrAFlag) {
  EXPECT_EQ(report({}).exit_code, 1);
  for (const int size : {100, 90, 110, 130}) record("build", mib(size));
  EXPECT_THAT(report({}).out, HasSubstr("+30.0 MiB"));
  put(repository / ".headroom.toml", "[budget]\r\npeak = '200 MiB'\r\ngrowth = '25%'\r\n");
  EXPECT_EQ(report({}).exit_code, 3);
  EXPECT_THAT(report({"--format", "junit"}).out,
              HasSubstr("<failure message=\"30.0 MiB is over the budget of 25.0 MiB\"/>"));
  EXPECT_EQ(report({"--max-growth", "31MiB"}).exit_code, 0);
  EXPECT_EQ(report({"--max-growth", "31MiB", "--max-left-behind", "9MiB"}).exit_code, 3);
  EXPECT_EQ(Json::parse(report({"--since", "1h", "--json"}).out, "report")["jobs"].elements().size(), 4);

  put(repository / ".headroom.toml", "[budget]\nimage_size = ['arm64 600MB']\n");
  const ProcessResult refused = report({});
  EXPECT_EQ(refused.exit_code, 2);
  EXPECT_THAT(refused.err, HasSubstr(".headroom.toml:2: image_size"));
}

TEST_F(Report, NamesStayTextInEveryFormat) {
  record("::error::<b>[x](y)|\n::stop::##[group]\x1b[31m", mib(1));
  for (const char* format : {"text", "json", "junit", "markdown"}) {
    const std::string out = report({"--format", format}).out;
    EXPECT_THAT(out, HasSubstr("error"));
    EXPECT_THAT(out, Not(testing::ContainsRegex("\n *::|##\\[|\x1b"))) << format;
  }
  EXPECT_THAT(report({"--format", "junit"}).out, Not(HasSubstr("<b>")));
  const std::string summary = read_file(repository / "summary.md").value();
  EXPECT_THAT(summary, HasSubstr("Disk use"));
  EXPECT_THAT(summary, Not(testing::ContainsRegex("[^\\]<b>|[^\\]\\[x\\]\\(")));
}

TEST(HookInstall, LeavesOtherPeoplesHooksAndSettingsAlone) {
  const Headroom headroom;
  const Scratch folder;
  put(folder / ".env", "LANG=C");
  const std::vector<std::string> install{"hook",           "install",  "github",     "--dir",
                                         folder / "hooks", "--runner", folder.path()};
  for (int again = 0; again < 2; ++again) EXPECT_EQ(headroom.run(install).exit_code, 0);
  const std::string hooks = folder / "hooks";
  EXPECT_EQ(read_file(folder / ".env"), "LANG=C\nACTIONS_RUNNER_HOOK_JOB_STARTED=" + hooks +
                                            "/job-started.sh\nACTIONS_RUNNER_HOOK_JOB_COMPLETED=" + hooks +
                                            "/job-completed.sh\n");
  put(folder / ".env", "ACTIONS_RUNNER_HOOK_JOB_STARTED=/theirs.sh\n");
  EXPECT_THAT(headroom.run(install).err, HasSubstr("already has"));
  EXPECT_EQ(headroom.run({"hook", "install", "github", "--dir", folder / "a b"}).exit_code, 2);

  put(folder / "pre-exit", "theirs");
  EXPECT_THAT(headroom.run({"hook", "install", "buildkite", "--dir", folder.path()}).err, HasSubstr("add this line"));
  EXPECT_EQ(read_file(folder / "pre-exit"), "theirs");
  EXPECT_FALSE(std::filesystem::exists(folder / "pre-checkout"));
}

TEST(HookInstall, SourcedHooksFailOnlyForANeedThatCannotBeMet) {
  Headroom headroom;
  const Scratch folder;
  const auto source = [&](const std::string& need) {
    headroom.json({"hook", "install", "buildkite", "--dir", folder.path(), "--need", need, "--job", "it's $(mine)"});
    return run_process({{"bash", "-e", "-c", ". ./pre-checkout; . ./pre-exit; echo went on"}, {}, folder.path()});
  };
  EXPECT_THAT(source("1kB").out,
              testing::AllOf(HasSubstr("it's $(mine) has reserved"), HasSubstr("Left behind"), HasSubstr("went on")));
  EXPECT_EQ(source("1PB").exit_code, 3);
  headroom.configure("not toml");
  EXPECT_THAT(source("1PB").out, HasSubstr("went on"));
}

TEST(Leases, AnotherUserCannotEndOne) {
  const Scratch state;
  const Config config{.discover = false};
  const JobContext context{config, state.path(), [&](const std::stop_token&, const auto& action) {
                             Host host{config, state.path()};
                             action(host);
                           }};
  const std::int64_t id = admit(context, {.job = "a", .process = ::getpid()}, {1001, ::getpid()}, {}).lease.value().id;
  EXPECT_FALSE(complete(context, {.lease = id}, {1002}, {}));
  EXPECT_TRUE(complete(context, {.lease = id}, {1001}, {}));
}

}  // namespace
}  // namespace headroom::test
