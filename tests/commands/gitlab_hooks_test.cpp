#include <gmock/gmock.h>

#include "base/text.h"
#include "store/state/ledger.h"
#include "tests/support/lab.h"
#include "tests/support/program.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// As GitLab's shell executor runs a job: the checkout in one shell, and the script in another.
class GitlabHooks : public testing::Test {
 protected:
  void install(const std::string& need) {
    const std::string settings = headroom_.run({"hook", "install", "gitlab", "--need", need}).out;
    for (const std::string_view line : split(settings, '\n')) {
      const std::size_t equals = line.find(" = ");
      if (!line.starts_with('#'))
        hooks_[std::string{line.substr(0, equals)}] = Json::parse(line.substr(equals + 3), "a setting").string();
    }
  }

  /// Each part is a hook's name or a line of shell.
  ProcessResult stage(const std::string& job, const std::vector<std::string>& parts) {
    std::string script;
    for (const std::string& part : parts) script += (hooks_.contains(part) ? hooks_[part] : part) + "\n";
    return run_process({{"bash", "-ec", script + "exit 0"},
                        {{"GITLAB_CI", "true"},
                         {"GITHUB_ACTIONS", ""},
                         {"GITHUB_RUN_ID", ""},
                         {"CI_PROJECT_PATH", "team/app"},
                         {"CI_JOB_NAME", "test"},
                         {"CI_JOB_ID", job},
                         {"CI_RUNNER_ID", "1"},
                         {"CI_CONCURRENT_ID", "0"},
                         {"CI_PROJECT_DIR", builds_ / "team/app"}}});
  }

  std::vector<Lease> running() const {
    std::vector<Lease> leases = Ledger::in(headroom_.state()).open_leases();
    std::erase_if(leases, [](const Lease& lease) { return !lease.running(); });
    return leases;
  }

  Headroom headroom_;
  Scratch builds_;
  std::map<std::string, std::string> hooks_;
};

TEST_F(GitlabHooks, OneLeaseLastsFromBeforeTheCheckoutToTheScriptsEnd) {
  install("1MB");
  EXPECT_THAT(stage("7", {"pre_get_sources_script"}).out, HasSubstr("team/app/test has reserved"));
  ASSERT_EQ(running().size(), 1U);
  const Lease first = running().front();
  EXPECT_EQ(first.disks.at(0).need.bytes, Bytes{1'000'000});

  stage("7", {"pre_get_sources_script"});  // GitLab tries a checkout again.
  EXPECT_THAT(stage("7", {"pre_build_script", "post_build_script"}).out,
              AllOf(Not(HasSubstr("has reserved")), HasSubstr("Left behind")));
  EXPECT_TRUE(running().empty());
  EXPECT_TRUE(Ledger::in(headroom_.state()).find_lease(first.id).value().process);
  EXPECT_FALSE(Ledger::in(headroom_.state()).find_lease(first.id + 1));
}

TEST_F(GitlabHooks, AFailedJobsLeaseEnds) {
  install("1MB");
  stage("7", {"pre_get_sources_script", "false"});
  ASSERT_EQ(running().size(), 1U);
  EXPECT_LE(running().front().expires, wall_time() + std::chrono::minutes{10});

  stage("8", {"pre_get_sources_script"});
  ASSERT_EQ(running().size(), 1U);
  EXPECT_EQ(running().front().run, "8");
  stage("8", {"pre_build_script", "false", "post_build_script"});
  EXPECT_TRUE(eventually([&] { return running().empty(); }));
}

TEST_F(GitlabHooks, AJobWithoutACheckoutGetsALeaseAndOneWithoutRoomChecksNothingOut) {
  install("1MB");
  EXPECT_THAT(stage("7", {"pre_build_script", "post_build_script"}).out,
              AllOf(HasSubstr("has reserved"), HasSubstr("Left behind")));

  install("1PB");
  const ProcessResult refused = stage("8", {"pre_get_sources_script", "echo cloning"});
  EXPECT_EQ(refused.exit_code, 3);
  EXPECT_EQ(refused.out, "");
}

}  // namespace
}  // namespace headroom::test
