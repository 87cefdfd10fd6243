#include <arpa/inet.h>
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "agent/pod_roster.h"
#include "core/jobs/cache_scopes.h"
#include "tests/support/ci_variables.h"
#include "tests/support/fake_cluster.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

std::string gitlab_pod(const std::string& uid, const std::string& name_space, const std::string& ref,
                       const std::string& status = "{}") {
  return fmt::format(R"({{"metadata": {{"uid": "{}", "namespace": "{}", "name": "job", "annotations": {{
    "job.runner.gitlab.com/id": "1", "job.runner.gitlab.com/ref": "{}",
    "job.runner.gitlab.com/url": "https://git.invalid/acme/web/-/jobs/1"}}}}, "status": {}}})",
                     uid, name_space, ref, status);
}

constexpr const char* kArcPod = R"({"metadata": {"uid": "arc", "namespace": "ci", "name": "runner", "labels": {
  "actions-ephemeral-runner": "True", "actions.github.com/scale-set-name": "linux",
  "actions.github.com/organization": "acme"}}})";
constexpr const char* kArcRunner = "/apis/actions.github.com/v1alpha1/namespaces/ci/ephemeralrunners/runner";

class PodCaches : public testing::Test {
 protected:
  PodCaches() {
    cluster.set(
        "/api/v1/pods",
        fmt::format(R"({{"items": [{}, {}, {}, {}, {}, {}]}})",
                    gitlab_pod("feature", "ci", "feature", R"({"podIPs": [{"ip": "203.0.113.201"}]})"),
                    gitlab_pod("forged", "guests", "main"), gitlab_pod("request", "ci", "refs/merge-requests/7/head"),
                    gitlab_pod("ended", "ci", "main", R"({"phase": "Failed", "podIPs": [{"ip": "203.0.113.202"}]})"),
                    R"({"metadata": {"uid": "database"}, "status": {"podIPs": [{"ip": "203.0.113.203"}]}})", kArcPod));
    watch_ = PodWatch::shared(cluster.config());
    EXPECT_TRUE(eventually([&] { return watch_->pods()->listed.has_value(); }));
    restart();
  }

  /// Each pod gets this process for its own.
  void restart(const Path& state = {}) {
    roster.emplace(cluster.config(), watch_, state, [](auto&&...) { return read_process(::getpid())->id; });
  }

  /// The scope that the token's pod may write, or why it has none.
  std::string scope_of(const std::string& token, const std::string& ref = "branch-main") try {
    return scopes_of(roster->identify(token, {"github.com", "acme/secrets", ref}).origin).own;
  } catch (const Error& error) {
    return error.describe();
  }
  std::string scope_of_new(const std::string& uid, const std::string& ref = "branch-main") {
    restart();
    return scope_of(FakeCluster::token_of(uid), ref);
  }

  FakeCluster cluster;
  std::optional<PodRoster> roster;

 private:
  std::shared_ptr<PodWatch> watch_;
};

TEST_F(PodCaches, TheProjectAndTheRefAreThePodsWhateverTheJobSays) {
  EXPECT_EQ(scope_of_new("feature"), "headroom-builds/ci.gitlab.git.invalid/acme/web/branch-feature");
  EXPECT_EQ(scope_of_new("feature", "tag-v1"), "headroom-builds/ci.gitlab.git.invalid/acme/web/tag-feature");
  EXPECT_THAT(scope_of_new("feature", "pr-7"), HasSubstr("/acme/web/pr-7-feature--"));
  EXPECT_EQ(scope_of_new("request"), "headroom-builds/ci.gitlab.git.invalid/acme/web/pr-7");
  EXPECT_EQ(scope_of_new("forged"), "headroom-builds/guests.gitlab.git.invalid/acme/web/branch-main");
}

TEST_F(PodCaches, AnOrganisationsRunnerHasTheRepositoryThatArcGaveIt) {
  EXPECT_THAT(scope_of_new("arc"), HasSubstr("ARC has not said which repository"));
  cluster.set(kArcRunner, R"({"status": {"jobRepositoryName": "acme/web",
                                         "jobWorkflowRef": "acme/web/.github/workflows/ci.yml@refs/pull/7/merge"}})");
  EXPECT_EQ(scope_of_new("arc"), "headroom-builds/ci.github/acme/web/pr-7");
}

TEST_F(PodCaches, ARunnerWritesABranchsScopeOnlyIfBothItAndItsWorkflowAreOfThatBranch) {
  const auto scope_under = [&](const std::string& workflow, const std::string& claimed) {
    const Json status =
        Json::object({{"jobRepositoryName", "acme/web"}, {"jobWorkflowRef", "acme/web/ci.yml@" + workflow}});
    cluster.set(kArcRunner, Json::object({{"status", status}}).dump());
    return Path{scope_of_new("arc", claimed)}.filename().native();
  };
  EXPECT_EQ(scope_under("refs/heads/main", "branch-main"), "branch-main");
  EXPECT_EQ(scope_under("refs/tags/v1", "tag-v1"), "tag-v1");
  EXPECT_THAT(scope_under("refs/heads/feature", "branch-main"), HasSubstr("branch-main-at-refs-heads-feature--"));
  EXPECT_THAT(scope_under("refs/tags/main", "branch-main"), HasSubstr("branch-main-at-refs-tags-main--"));
  EXPECT_THAT(scope_under("refs/heads/main", "pr-7"), HasSubstr("pr-7-at-refs-heads-main--"));
}

TEST_F(PodCaches, TheRefThatARunnerNamesFirstStaysAlsoAfterARestart) {
  const Scratch state;
  cluster.set(kArcRunner, R"({"status": {"jobRepositoryName": "acme/web"}})");
  for (const char* ref : {"pr-7", "branch-main"}) {
    restart(state.path());
    EXPECT_EQ(scope_of(FakeCluster::token_of("arc"), ref), "headroom-builds/ci.github/acme/web/pr-7");
  }
}

TEST_F(PodCaches, OnlyTheTokenOfARunningJobsPodCounts) {
  for (const char* token : {"", "nonsense", "vault feature"})
    EXPECT_THAT(scope_of(token), HasSubstr("audience headroom"));
  EXPECT_THAT(scope_of_new("ended"), HasSubstr("has ended"));
  EXPECT_THAT(scope_of_new("database"), HasSubstr("is no CI job"));
}

TEST_F(PodCaches, AKnownPodNeedsNoApiServerAndNoneCanFloodIt) {
  const std::string scope = scope_of_new("feature");
  cluster.set_health(FakeCluster::Health::failing);
  EXPECT_THAT(scope_of(FakeCluster::token_of("request")), HasSubstr("etcd is down"));
  int calls = 0;
  while (calls < 1000 && scope_of("nonsense").find("asked too often") == std::string::npos) ++calls;
  EXPECT_LT(calls, 1000);
  EXPECT_EQ(scope_of(FakeCluster::token_of("feature")), scope);
}

TEST_F(PodCaches, OnlyTheNodeAndItsRunningJobsMayConnect) {
  const auto admits = [&](const char* ip) {
    sockaddr_in6 peer{.sin6_family = AF_INET6};
    EXPECT_EQ(::inet_pton(AF_INET6, ip, &peer.sin6_addr), 1);
    return roster->admits(reinterpret_cast<const sockaddr&>(peer));
  };
  EXPECT_TRUE(admits("::ffff:127.0.0.1"));
  EXPECT_TRUE(admits("::ffff:203.0.113.201"));
  for (const char* ip : {"::ffff:203.0.113.202", "::ffff:203.0.113.203", "2001:db8::1"}) EXPECT_FALSE(admits(ip)) << ip;
}

TEST_F(PodCaches, ThePortIsAMirrorAlsoWhileTheApiServerHangsAndShowsNothingElse) {
  const ServedCache upstream;
  const std::string digest = Digest::of("layer").string();
  upstream.post_blob("library/alpine", "layer");
  const std::string own = free_address();
  const std::string pods = free_address();
  const Headroom headroom{
      fmt::format("ballast = 0\n{}listen = '{}'\n[cache]\nbuilds = true\n[http]\nlisten = '{}'\nanonymous_push = true\n"
                  "[[http.mirror]]\nregistry = 'docker.io'\nurl = 'http://{}'\n",
                  cluster.table(), pods, own, upstream.host())};
  cluster.set_health(FakeCluster::Health::hanging);
  RunningAgent agent{headroom};
  const std::string url =
      fmt::format("http://{}/v2/private/blobs/uploads/?digest={}", own, Digest::of("secret").string());
  ASSERT_EQ(send({.method = "POST", .url = url, .body = "secret", .proxy = ""}).status, 201);

  EXPECT_EQ(fetch(pods, "/v2/library/alpine/blobs/" + digest).body, "layer");
  EXPECT_EQ(fetch(pods, "/v2/private/blobs/" + Digest::of("secret").string()).status, 404);
  EXPECT_EQ(fetch(pods, "/v2/headroom-builds/ci.github/acme/web/pr-7/tags/list").status, 401);
  EXPECT_EQ(fetch(pods, "/v2/_catalog").status, 403);
  EXPECT_EQ(fetch(pods, "/metrics").status, 404);
  EXPECT_EQ(agent.stop().exit_code, 0);
}

TEST(InAPod, AJobGoesOnWithoutItsAgent) {
  const Scratch scratch;
  const Headroom headroom;
  const auto run = [&](const std::vector<std::string>& words) {
    Invocation invocation = in_github_job(headroom.invocation(words), "acme/web", "refs/heads/main");
    invocation.environment.insert({{"HEADROOM_AGENT", "127.0.0.1:1"}, {"HEADROOM_TOKEN_FILE", scratch / "token"}});
    return run_process(invocation);
  };
  const ProcessResult hook = run({"hook", "job-started"});
  EXPECT_EQ(hook.exit_code, 0);
  EXPECT_THAT(hook.err, HasSubstr("mount a projected serviceAccountToken"));

  put(scratch / "token", "token");
  std::filesystem::permissions(put(scratch / "docker", "#!/bin/sh\necho \"$@\"\nexit 7\n"),
                               std::filesystem::perms::owner_all);
  const ProcessResult build = run({"run", "--", scratch / "docker", "build", scratch.path()});
  EXPECT_EQ(build.exit_code, 7);
  EXPECT_EQ(build.out, fmt::format("build {}\n", scratch.path().native()));
  EXPECT_THAT(build.err, HasSubstr("the build goes on without headroom's cache"));
}

}  // namespace
}  // namespace headroom::test
