#include <fmt/core.h>
#include <gmock/gmock.h>

#include "oci/credentials.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;

Headers bearer(const std::string& token) { return {{"Authorization", "Bearer " + token}}; }

std::string token_for(const ServedCache& served, const Headers& login) {
  return Json::parse(served.get("/v2/_token", login).body, "the token")["token"].string();
}

class RegistryAccess : public testing::Test {
 protected:
  std::string push_as(const Headers& login, const std::string& repository) const {
    return outcome(served_.post_blob(repository, "content", login));
  }

  Scratch secrets_;
  std::string users_ = user_table(secrets_.path(), "main") + user_table(secrets_.path(), "viewer") +
                       "read_only = true" + user_table(secrets_.path(), "pr") + R"(push_prefix = ["pr/", "try-"])";
  ServedCache served_{users_};
  std::string blob_ = "/blobs/" + Digest::of("content").string();
};

TEST(RegistryDefaults, AnyoneOnLoopbackPullsAndNobodyPushes) {
  const ServedCache served{""};
  EXPECT_EQ(served.get("/v2/").status, 200);
  EXPECT_EQ(outcome(served.get("/v2/app/manifests/v1")), "404 MANIFEST_UNKNOWN");
  for (const Headers& login : {Headers{}, login_as("anyone"), bearer("anonymous")}) {
    const HttpResponse refused = served.post_blob("app", "content", login);
    EXPECT_EQ(outcome(refused), "401 UNAUTHORIZED");
    EXPECT_THAT(refused.body, HasSubstr("anonymous_push"));
  }
}

TEST_F(RegistryAccess, PingLeadsToTheTokenService) {
  EXPECT_EQ(served_.get("/v2/").header("www-authenticate"),
            fmt::format(R"(Bearer realm="http://{}/v2/_token",service="headroom")", served_.host()));
  const Headers anonymous = bearer(token_for(served_, {}));
  EXPECT_EQ(served_.get("/v2/", anonymous).status, 200);
  EXPECT_EQ(push_as(anonymous, "app"), "401 UNAUTHORIZED");
  EXPECT_EQ(push_as(bearer(token_for(served_, login_as("main"))), "app"), "201");
  EXPECT_EQ(served_.get("/v2/app" + blob_, anonymous).body, "content");
  EXPECT_EQ(served_.get("/v2/app" + blob_).body, "content");
}

TEST_F(RegistryAccess, WrongPasswordGetsNothing) {
  for (const Credentials& wrong : {Credentials{"main", "pr-secret"}, {"main", ""}, {"nobody", "main-secret"}}) {
    const Headers login{{"Authorization", wrong.basic()}};
    EXPECT_EQ(served_.get("/v2/_token", login).status, 401);
    EXPECT_EQ(push_as(login, "app"), "401 UNAUTHORIZED");
  }
}

TEST_F(RegistryAccess, TokenIsGoodOnlyAsItWasIssuedHere) {
  const std::string token = token_for(served_, login_as("pr"));
  EXPECT_EQ(push_as(bearer(token), "main"), "403 DENIED");
  EXPECT_EQ(push_as(bearer("0" + token.substr(1)), "main"), "401 UNAUTHORIZED");
  EXPECT_EQ(served_.get("/v2/_token", bearer(token)).status, 401);
  EXPECT_THAT(ServedCache{users_}.get("/v2/", bearer(token)).header("www-authenticate"), HasSubstr("invalid_token"));
}

TEST_F(RegistryAccess, LimitedUsersReadEverythingAndChangeOnlyTheirOwn) {
  ASSERT_EQ(push_as(login_as("main"), "main"), "201");
  const std::string upload = served_.send("POST", "/v2/main/blobs/uploads/", {}, login_as("main")).header("location");
  const Headers changes{{"DELETE", "/v2/main" + blob_},
                        {"PUT", "/v2/main/manifests/v1"},
                        {"DELETE", "/v2/main/manifests/v1"},
                        {"POST", "/v2/main/blobs/uploads/"},
                        {"PATCH", upload},
                        {"DELETE", upload},
                        {"GET", upload}};
  for (const std::string user : {"viewer", "pr"}) {
    EXPECT_EQ(served_.get("/v2/main" + blob_, login_as(user)).body, "content");
    for (const auto& [method, path] : changes) {
      EXPECT_EQ(outcome(served_.send(method, path, {}, login_as(user))), "403 DENIED") << method << " " << path;
    }
  }
  for (const char* name : {"pr", "pr/7/app", "try-7"}) EXPECT_EQ(push_as(login_as("pr"), name), "201") << name;
  for (const char* name : {"prod", "main/pr", "try"}) EXPECT_EQ(push_as(login_as("pr"), name), "403 DENIED") << name;

  EXPECT_EQ(served_.send("DELETE", "/v2/pr" + blob_, {}, login_as("pr")).status, 202);
  EXPECT_EQ(served_.get("/v2/main" + blob_).body, "content");
}

TEST_F(RegistryAccess, PullsCanNeedCredentialsToo) {
  const ServedCache closed{"anonymous_pull = false" + users_};
  ASSERT_EQ(closed.post_blob("app", "content", login_as("main")).status, 201);
  for (const std::string& path : std::vector<std::string>{"/v2/", "/v2/_catalog", "/v2/app" + blob_}) {
    EXPECT_EQ(closed.get(path).status, 401) << path;
    EXPECT_EQ(closed.get(path, bearer(token_for(closed, {}))).status, 401) << path;
    EXPECT_EQ(closed.get(path, login_as("viewer")).status, 200) << path;
  }
}

TEST_F(RegistryAccess, PasswordFileMayComeFromAnyEditorButNotBeEmpty) {
  put(secrets_ / "main.password", "\xEF\xBB\xBFmain-secret\r\n");
  EXPECT_EQ(ServedCache{users_}.get("/v2/", login_as("main")).status, 200);
  put(secrets_ / "main.password", "\n");
  EXPECT_THAT([&] { ServedCache{users_}; }, testing::ThrowsMessage<Error>(HasSubstr("main.password")));
}

}  // namespace
}  // namespace headroom::test
