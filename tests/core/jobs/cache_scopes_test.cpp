#include "core/jobs/cache_scopes.h"

#include <gmock/gmock.h>

#include "oci/reference.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using Variables = std::map<std::string, std::string>;

CacheScopes scopes_in(const Variables& variables) {
  return scopes_of(origin_of_job([&](const char* name) {
                     return variables.contains(name) ? std::optional{variables.at(name)} : std::nullopt;
                   }).value());
}

CacheScopes on_github(const std::string& event, const std::string& ref, const std::string& members = {}) {
  const Scratch folder;
  return scopes_in(
      {{"GITHUB_ACTIONS", "true"},
       {"GITHUB_REPOSITORY", "Acme/Web"},
       {"GITHUB_EVENT_NAME", event},
       {"GITHUB_REF", ref},
       {"GITHUB_EVENT_PATH", put(folder / "event", "{" + members + R"("repository": {"default_branch": "trunk"}})")}});
}

const std::string kWeb = "headroom-builds/github.com/acme/web/";

TEST(CacheScopes, ABranchReadsItsOwnAndThenTheDefaultBranchs) {
  EXPECT_THAT(on_github("push", "refs/heads/trunk").readable(), ElementsAre(kWeb + "branch-trunk"));
  EXPECT_THAT(on_github("push", "refs/heads/fix").readable(), ElementsAre(kWeb + "branch-fix", kWeb + "branch-trunk"));
}

TEST(CacheScopes, NoEventThatMayRunAPullRequestsCodeWritesTheDefaultBranchs) {
  const std::string trunk = "refs/heads/trunk";
  EXPECT_EQ(on_github("pull_request", "refs/pull/7/merge").own, kWeb + "pr-7");
  const std::string request = R"("pull_request": {"number": 7},)";
  const CacheScopes merged = on_github("pull_request", trunk, R"("action": "closed",)" + request);
  const CacheScopes target = on_github("pull_request_target", trunk, request);
  const CacheScopes comment = on_github("issue_comment", trunk, R"("issue": {"number": 7, "pull_request": {}},)");
  for (const CacheScopes& with_secrets : {merged, target, comment})
    EXPECT_FALSE(with_secrets.allows(kWeb + "pr-7", false)) << with_secrets.own << " reads what a fork wrote";
  EXPECT_NE(target.own, on_github("pull_request_target", trunk, R"("pull_request": {"number": 8},)").own);
  const auto after = [&](const std::string& cause) {
    return on_github("workflow_run", trunk, R"("workflow_run": {"head_branch": "trunk", "event": ")" + cause + "\"},");
  };
  EXPECT_NE(after("pull_request").own, after("push").own);
  for (const CacheScopes& scopes :
       {after("pull_request"), merged, target, comment, on_github("pull_request_target", trunk),
        on_github("new_event", trunk), on_github("push", "refs/tags/trunk")}) {
    EXPECT_TRUE(scopes.allows(kWeb + "branch-trunk", false)) << scopes.own;
    EXPECT_FALSE(scopes.allows(kWeb + "branch-trunk", true)) << scopes.own;
  }
}

TEST(CacheScopes, AForksBranchIsNotTheDefaultBranchOfItsNameOnGitlabOrBuildkite) {
  Variables gitlab{{"GITLAB_CI", "true"},
                   {"CI_SERVER_HOST", "git.example.com"},
                   {"CI_PROJECT_PATH", "a/b/c"},
                   {"CI_COMMIT_REF_NAME", "main"},
                   {"CI_DEFAULT_BRANCH", "main"}};
  const std::string main = "headroom-builds/git.example.com/a/b/c/branch-main";
  EXPECT_THAT(scopes_in(gitlab).readable(), ElementsAre(main));
  gitlab["CI_MERGE_REQUEST_IID"] = "3";
  EXPECT_THAT(scopes_in(gitlab).readable(), ElementsAre("headroom-builds/git.example.com/a/b/c/pr-3", main));

  Variables buildkite{{"BUILDKITE", "true"},
                      {"BUILDKITE_ORGANIZATION_SLUG", "acme"},
                      {"BUILDKITE_PIPELINE_SLUG", "web"},
                      {"BUILDKITE_BRANCH", "main"},
                      {"BUILDKITE_PULL_REQUEST", "false"}};
  EXPECT_THAT(scopes_in(buildkite).readable(), ElementsAre("headroom-builds/acme.buildkite.com/web/branch-main"));
  buildkite["BUILDKITE_PULL_REQUEST"] = "3";
  EXPECT_EQ(scopes_in(buildkite).own, "headroom-builds/acme.buildkite.com/web/pr-3");
}

TEST(CacheScopes, AnyNamesGiveValidRepositoriesOfTheirOwn) {
  std::set<std::string> names{"",
                              "a",
                              "a/b",
                              "a-b",
                              "a--b",
                              "a_b",
                              "a b",
                              "a//b",
                              "..",
                              "a,ref=x",
                              "a\nb",
                              "\xe6\x97\xa5",
                              std::string(300, 'a'),
                              std::string(301, 'a')};
  names.insert(name_part("a b", 70));
  std::set<std::string> repositories;
  for (const std::string& server : names) {
    for (const std::string& project : names) {
      for (const std::string& ref : names) {
        const std::string own = scopes_of({server, project, ref}).own;
        EXPECT_TRUE(is_repository_name(own)) << own;
        EXPECT_TRUE(repositories.insert(own).second) << own;
      }
    }
  }
  EXPECT_NE(scopes_of({"s", "p", "branch-Main"}).own, scopes_of({"s", "p", "branch-main"}).own);
}

}  // namespace
}  // namespace headroom::test
