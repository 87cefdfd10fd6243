#include <fmt/core.h>
#include <gmock/gmock.h>

#include <list>

#include "agent/registry/mirror.h"
#include "store/disk.h"
#include "tests/support/cache_contents.h"
#include "tests/support/fake_registry.h"
#include "tests/support/lab.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using Answer = std::optional<HttpResponse>;
using Request = FakeRegistry::Request;
using testing::HasSubstr;

/// A mirror that has cached the tag "1", and an upstream that then misbehaves.
class FaultyUpstream : public testing::Test {
 protected:
  FaultyUpstream() {
    upstream_.add("team/app:1", image_);
    upstream_.add("team/app:2", newer_);
    EXPECT_TRUE(serves_cached_tag());
  }
  ~FaultyUpstream() override { stalls_ = false; }

  void answer_with(FakeRegistry::Hook fault) {
    const std::scoped_lock lock{mutex_};
    fault_ = std::move(fault);
  }
  Answer intercept(Request& request) {
    eventually([&] { return !stalls_; });
    const std::scoped_lock lock{mutex_};
    return fault_ ? fault_(request) : std::nullopt;
  }
  bool serves_cached_tag() const { return served_.get(app_ + "/manifests/1").body == *image_.blobs.back().content; }
  void damage_all_in(const std::string& name) const {
    const Path place = folder_ / "cache" / name;
    for (const std::string& file : cache::names_in(place)) damage(place / file);
  }

  TestLayer layer_ = noise_layer(kib(100), 1);
  Image image_ = make_image({layer_});
  Image newer_ = make_image({noise_layer(kib(1), 2)});
  std::string app_ = "/v2/docker.io/team/app";
  std::string blob_ = app_ + "/blobs/" + layer_.blob.descriptor.digest.string();
  std::atomic<bool> stalls_{false};
  std::mutex mutex_;
  FakeRegistry::Hook fault_;
  FakeRegistry upstream_{std::bind_front(&FaultyUpstream::intercept, this)};
  Scratch folder_;
  ServedCache served_{
      fmt::format("anonymous_push = true\n[[http.mirror]]\nregistry = \"docker.io\"\nurl = \"http://{}\"",
                  upstream_.host()),
      folder_.path()};
};

TEST_F(FaultyUpstream, NonsenseIsNeitherServedNorKept) {
  const std::string page = "<html>Please log in to the network</html>";
  const std::string digest = newer_.descriptor.digest.string();
  const std::string challenge = fmt::format("Bearer realm=\"http://{}/token\"", upstream_.host());
  const std::map<std::string, HttpResponse> answers{
      {"a portal's page", {200, {}, page}},
      {"other bytes than the digest's", {200, {{"Docker-Content-Digest", digest}}, "{}"}},
      {"half a manifest", {200, {}, newer_.blobs.back().content->substr(0, 100)}},
      {"an oversized manifest", {200, {}, std::string(kManifestLimit.count + 1, ' ')}},
      {"an odd status", {400, {}, page}},
      {"a page for a token", {401, {{"WWW-Authenticate", challenge}}}}};
  for (const auto& [name, answer] : answers) {
    SCOPED_TRACE(name);
    answer_with([page, answer = answer](const Request& request) {
      return request.target.starts_with("/token") ? HttpResponse{200, {}, page} : answer;
    });
    EXPECT_TRUE(serves_cached_tag());
    EXPECT_EQ(served_.get(app_ + "/manifests/2").status, 502);
    EXPECT_EQ(served_.get(app_ + "/manifests/" + digest).status, 502);
    EXPECT_EQ(served_.cache().stats().blobs, 1U);
  }
}

TEST_F(FaultyUpstream, AStallDoesNotHoldUpACachedTag) {
  stalls_ = true;
  EXPECT_TRUE(serves_cached_tag());
  EXPECT_TRUE(serves_cached_tag());
  EXPECT_EQ(upstream_.take_requests().size(), 3U);  // Two to cache it, and one that stalled.
}

TEST_F(FaultyUpstream, DownloadsPastTheLimitAreToldToComeBack) {
  upstream_.take_requests();
  stalls_ = true;
  std::list<RawConnection> clients;
  for (std::size_t i = 0; i < registry::kMostDownloads; ++i) {
    const std::string path = app_ + "/blobs/" + Digest::of(std::to_string(i)).string();
    clients.emplace_back(served_.host()).write(fmt::format("GET {} HTTP/1.1\r\nHost: test\r\n\r\n", path));
  }
  std::size_t begun = 0;
  ASSERT_TRUE(eventually([&] { return (begun += upstream_.take_requests().size()) == clients.size(); }));
  EXPECT_EQ(outcome(served_.get(blob_)), "429 TOOMANYREQUESTS");
  stalls_ = false;
  EXPECT_TRUE(eventually([&] { return served_.get(blob_).body == *layer_.blob.content; }));
}

TEST_F(FaultyUpstream, WhatIsDamagedInTheMirrorIsFetchedAgain) {
  served_.get(blob_);
  damage_all_in("whole");
  damage_all_in("pending");
  EXPECT_TRUE(serves_cached_tag());
  EXPECT_THROW(served_.get(blob_), Error);
  EXPECT_TRUE(served_.get(blob_).body == *layer_.blob.content);
  upstream_.take_requests();
  EXPECT_TRUE(served_.get(blob_).body == *layer_.blob.content);
  EXPECT_TRUE(upstream_.take_requests().empty());
}

TEST_F(FaultyUpstream, AClientThatAsksBeforeItPushesIsToldToPushADamagedManifest) {
  push(newer_, served_.host() + "/own:1");
  damage_all_in("whole");
  EXPECT_THAT(served_.get("/v2/own/manifests/1").body, HasSubstr("is damaged"));
  EXPECT_EQ(served_.send("HEAD", "/v2/own/manifests/1").status, 404);
  push(newer_, served_.host() + "/own:1");
  EXPECT_EQ(served_.get("/v2/own/manifests/1").body, *newer_.blobs.back().content);
}

}  // namespace
}  // namespace headroom::test
