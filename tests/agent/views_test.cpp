#include <fmt/core.h>
#include <gmock/gmock.h>

#include "store/state/ledger.h"
#include "tests/support/served_agent.h"

namespace headroom::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

class Views : public testing::Test {
 protected:
  Views() { put(items_ / "one/data", noise(kib(64), 1)); }

  void start(const std::string& http = "anonymous_push = true\n") {
    headroom_.configure(fmt::format(
        "ballast = 0\n[watermarks]\nlow = 0\ninodes_low = 0\n{}[http]\nlisten = '{}'\nmetrics_listen = '{}'\n{}",
        directory_source(items_.path()), main_, metrics_, http));
    agent_.emplace(headroom_);
  }

  Scratch items_;
  const std::string main_ = free_address();
  const std::string metrics_ = free_address();
  Headroom headroom_;
  std::optional<RunningAgent> agent_;
};

TEST_F(Views, ForeignHostHeadersAreRefused) {
  start("hosts = ['Runner.Example.com']\n");
  for (const char* host : {"localhost", "LOCALHOST:8080", "[::1]:5959", "127.0.0.1", "runner.example.com:443"}) {
    EXPECT_EQ(fetch(main_, "/", {{"Host", host}}).status, 200) << host;
  }
  for (const char* host :
       {"other.example.com", "localhost.example.com:5959", "127.0.0.1.example.com", "192.0.2.1", ":1"}) {
    for (const char* path : {"/", "/metrics", "/healthz"})
      EXPECT_EQ(fetch(main_, path, {{"Host", host}}).status, 403) << host;
  }
  EXPECT_EQ(send({.method = "POST", .url = "http://" + main_ + "/", .proxy = ""}).status, 405);
}

TEST_F(Views, TheMetricsPortHasNeitherRegistryNorPage) {
  start();
  EXPECT_EQ(fetch(metrics_, "/healthz").body, "ok\n");
  EXPECT_THAT(fetch(metrics_, "/metrics", {{"Host", "any.example.com"}}).body,
              AllOf(HasSubstr("\nheadroom_healthy 1\n"), Not(HasSubstr((items_ / "one").native()))));
  for (const char* path : {"/", "/v2/", "/v2/_catalog"}) EXPECT_EQ(fetch(metrics_, path).status, 404) << path;
}

TEST_F(Views, ThePageIsAsPrivateAsTheRegistry) {
  const Scratch secrets;
  start("anonymous_pull = false\n" + user_table(secrets.path(), "ci"));
  EXPECT_THAT(fetch(main_, "/").header("www-authenticate"), HasSubstr("Basic"));
  EXPECT_EQ(fetch(main_, "/metrics", login_as("stranger")).status, 401);
  EXPECT_THAT(fetch(main_, "/", login_as("ci")).body, HasSubstr("/one"));
  EXPECT_EQ(fetch(main_, "/healthz").status, 200);
}

TEST_F(Views, HitsAndMissesAreCounted) {
  start();
  const TestLayer layer = noise_layer(kib(8), 1);
  push(make_image({layer}), main_ + "/app:1");
  EXPECT_EQ(fetch(main_, "/v2/app/manifests/1").status, 200);
  EXPECT_EQ(fetch(main_, "/v2/app/blobs/" + layer.blob.descriptor.digest.string()).status, 200);
  EXPECT_EQ(fetch(main_, "/v2/app/blobs/" + Digest::of("absent").string()).status, 404);
  EXPECT_THAT(
      fetch(main_, "/metrics").body,
      AllOf(HasSubstr("{object=\"manifest\",result=\"hit\"} 1\n"), HasSubstr("{object=\"blob\",result=\"miss\"} 1\n"),
            HasSubstr(fmt::format("served_bytes_total {}\n", layer.blob.content->size()))));
  EXPECT_THAT(headroom_.run({"report", "--format", "html"}).out, HasSubstr("1 of 2"));
  EXPECT_THAT(fetch(main_, "/metrics").body, Not(HasSubstr("cache_logical_bytes 0\n")));
}

TEST_F(Views, AnUnreadableLedgerIsUnhealthy) {
  put(headroom_.state() / Ledger::kFileName, noise(kib(16), 1));
  start();
  const HttpResponse health = fetch(metrics_, "/healthz");
  EXPECT_EQ(health.status, 503);
  EXPECT_THAT(health.body, HasSubstr("headroom doctor"));
  EXPECT_THAT(fetch(main_, "/").body, HasSubstr("Needs attention"));
  EXPECT_THAT(headroom_.run({"doctor", "--repair"}).out, HasSubstr("Repaired"));
  EXPECT_TRUE(eventually([&] { return fetch(metrics_, "/healthz").ok(); }));
}

}  // namespace
}  // namespace headroom::test
