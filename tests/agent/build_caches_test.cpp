// Jobs get their logins from the real hook and the real agent.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.h"
#include "tests/support/ci_variables.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using testing::Not;

const std::string kMain = "headroom-builds/github.com/acme/web/branch-main";
const std::string kPull = "headroom-builds/github.com/acme/web/pr-7";

/// A job that has run its hook, and waits for steps.
class Job {
 public:
  Job(const Headroom& headroom, const std::string& project, const std::string& ref) {
    const std::string hook = shell_line(headroom.invocation({"hook", "job-started", "--need", "1KB"}).arguments);
    const std::string script = fmt::format(
        "hook() {{ {}; }}; hook; touch done; while sleep 0.02; do [ ! -e step ] || {{ . ./step; rm step; }}; done",
        hook);
    process_.emplace(
        in_github_job({{"bash", "-c", script}, {{"GITHUB_ENV", folder_ / "env"}}, folder_.path()}, project, ref));
    EXPECT_TRUE(eventually([&] { return exists(folder_ / "done"); }));
  }

  void step(const std::string& script) const {
    write_file(folder_ / "step", script);
    EXPECT_TRUE(eventually([&] { return !exists(folder_ / "step"); }));
  }
  std::string variables() const { return read_file(folder_ / "env").value_or(""); }
  std::string log() const { return process_->err(); }
  void end() { process_.reset(); }

  /// The last that the job was given.
  std::string secret() const {
    const std::string all = variables();
    const std::size_t start = all.find('{', all.rfind("HEADROOM_CACHE_AUTH="));
    const Json config = Json::parse(all.substr(start, all.find('\n', start) - start), "the logins");
    return config["auths"].members().at(0).second["auth"].string();
  }
  Headers login() const { return {{"Authorization", "Basic " + secret()}}; }

 private:
  Scratch folder_;
  std::optional<Process> process_;
};

class BuildCaches : public testing::Test {
 protected:
  HttpResponse ask(const std::string& method, const std::string& path, const Headers& login,
                   const std::string& body = {}) const {
    return send(
        {.method = method, .url = "http://" + host_ + "/v2/" + path, .headers = login, .body = body, .proxy = ""});
  }

  /// The status of the manifest's push.
  int store(const std::string& repository, const Headers& login) const {
    for (const Blob& blob : image_.blobs)
      ask("POST", repository + "/blobs/uploads/?digest=" + blob.descriptor.digest.string(), login, *blob.content);
    return ask("PUT", repository + "/manifests/app", login, *image_.blobs.back().content).status;
  }

  std::string config(const char* builds) const {
    return fmt::format("ballast = 0\n[cache]\nbuilds = {}\n[http]\nlisten = '{}'\nanonymous_push = true{}", builds,
                       host_, user_table(secrets_.path(), "admin"));
  }

  Scratch secrets_;
  std::string host_ = free_address();
  Headroom headroom_{config("true")};
  std::optional<RunningAgent> agent_{headroom_};
  Job main_{headroom_, "acme/web", "refs/heads/main"};
  TestLayer layer_ = noise_layer(kib(1), 1);
  Image image_ = make_image({layer_});
  std::string digest_ = layer_.blob.descriptor.digest.string();
};

TEST_F(BuildCaches, APullRequestReadsItsDefaultBranchsCacheAndCannotChangeIt) {
  ASSERT_EQ(store(kMain, main_.login()), 201);
  const Job pull{headroom_, "acme/web", "refs/pull/7/merge"};
  const std::string token = Json::parse(ask("GET", "_token", pull.login()).body, "the token")["token"].string();
  for (const Headers& login : {pull.login(), Headers{{"Authorization", "Bearer " + token}}}) {
    EXPECT_EQ(ask("GET", kMain + "/manifests/app", login).status, 200);
    EXPECT_EQ(store(kMain, login), 403);
    EXPECT_EQ(ask("POST", kMain + "/blobs/uploads/", login).status, 403);
    EXPECT_EQ(ask("DELETE", kMain + "/manifests/app", login).status, 403);
    EXPECT_EQ(ask("DELETE", kMain + "/blobs/" + digest_, login).status, 403);
  }
  EXPECT_EQ(ask("HEAD", kPull + "/blobs/" + digest_, pull.login()).status, 200) << "it need not be sent again";
  EXPECT_EQ(store(kPull, pull.login()), 201);
  EXPECT_EQ(ask("GET", kPull + "/manifests/app", main_.login()).status, 403);
}

TEST_F(BuildCaches, NoOtherProjectOrUserReadsAProjectsCache) {
  ASSERT_EQ(store(kMain, main_.login()), 201);
  const Job other{headroom_, "acme/api", "refs/heads/main"};
  EXPECT_THAT(other.variables(), Not(HasSubstr("acme/web")));
  const std::string others = "headroom-builds/github.com/acme/api/branch-main";
  for (const auto& [login, refusal] : {std::pair{other.login(), 403}, {Headers{}, 401}, {login_as("admin"), 401}}) {
    for (const std::string& path : {"/blobs/" + digest_, std::string{"/manifests/app"}, std::string{"/tags/list"}})
      EXPECT_EQ(ask("GET", kMain + path, login).status, refusal) << path;
    EXPECT_EQ(store(kMain, login), refusal);
    for (const std::string& own : {others, std::string{"open"}}) {
      EXPECT_NE(ask("POST", fmt::format("{}/blobs/uploads/?mount={}&from={}", own, digest_, kMain), login).status, 201);
      EXPECT_FALSE(ask("GET", own + "/blobs/" + digest_, login).ok());
      EXPECT_FALSE(ask("GET", own + "/manifests/" + image_.descriptor.digest.string(), login).ok());
    }
    EXPECT_THAT(ask("GET", "_catalog", login).body, Not(HasSubstr("acme")));
  }

  agent_.reset();
  headroom_.configure(config("false"));
  agent_.emplace(headroom_);
  EXPECT_EQ(ask("GET", kMain + "/manifests/app", {}).status, 401);
}

TEST_F(BuildCaches, AJobCannotTakeAnotherIdentityEvenAfterARestart) {
  const Job pull{headroom_, "acme/web", "refs/pull/7/merge"};
  agent_.reset();
  agent_.emplace(headroom_);
  pull.step("(GITHUB_REF=refs/heads/main GITHUB_EVENT_NAME=push; hook; true)");
  EXPECT_THAT(pull.log(), HasSubstr("named two different projects or branches"));
  EXPECT_EQ(store(kMain, pull.login()), 403);
  EXPECT_EQ(store(kMain, main_.login()), 201);
}

TEST_F(BuildCaches, ALoginEndsWithItsJob) {
  ASSERT_EQ(store(kMain, main_.login()), 201);
  main_.end();
  EXPECT_EQ(ask("GET", kMain + "/manifests/app", main_.login()).status, 401);
}

TEST_F(BuildCaches, StepsAreToldTheCachesThatExistAndTheLoginIsMasked) {
  EXPECT_THAT(main_.variables(), HasSubstr("HEADROOM_CACHE_FROM<<END\n\nEND\n"));
  ASSERT_EQ(store(kMain, main_.login()), 201);
  const Job pull{headroom_, "acme/web", "refs/pull/7/merge"};
  const std::string host = "localhost" + host_.substr(host_.find(':'));
  EXPECT_THAT(pull.variables(), HasSubstr(fmt::format("FROM<<END\ntype=registry,ref={}/{}:app\nEND\n", host, kMain)));
  EXPECT_THAT(pull.variables(),
              HasSubstr(fmt::format("_TO=type=registry,mode=max,ignore-error=true,ref={}/{}:job-", host, kPull)));
  EXPECT_THAT(pull.variables(), Not(HasSubstr("DOCKER_AUTH_CONFIG"))) << "it would hide the job's own logins";
  EXPECT_THAT(pull.log(), HasSubstr("::add-mask::" + pull.secret() + "\n"));

  pull.step(": >env; " + shell_line(headroom_.invocation({"action", "start"}).arguments));
  EXPECT_EQ(store(kPull, pull.login()), 201);
}

TEST_F(BuildCaches, WithoutTheAgentTheHookWarnsAndGoesOn) {
  agent_.reset();
  const Invocation hook = headroom_.invocation({"hook", "job-started", "--need", "1000TB", "--wait", "0"});
  const ProcessResult result =
      run_process(in_github_job({hook.arguments, {{"GITHUB_ENV", secrets_ / "env"}}}, "a/b", "x"));
  EXPECT_THAT(result.err, HasSubstr("not given its build cache: no agent answers"));
  EXPECT_THAT(result.err, HasSubstr("there is no room for the job")) << "its admission was still decided";
  EXPECT_FALSE(exists(secrets_ / "env"));
}

}  // namespace
}  // namespace headroom::test
