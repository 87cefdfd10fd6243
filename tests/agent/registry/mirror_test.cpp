#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/parallel.h"
#include "oci/credentials.h"
#include "store/cache/holdings.h"
#include "tests/support/fake_registry.h"
#include "tests/support/lab.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

/// The mirror takes the server at `host` for Docker Hub.
std::string hub_at(const std::string& host) {
  return fmt::format("anonymous_push = true\n[[http.mirror]]\nregistry = \"docker.io\"\nurl = \"http://{}\"\n", host);
}

class RegistryMirror : public testing::Test {
 protected:
  RegistryMirror() { upstream_->add("library/base:1", image_); }

  /// The methods of the requests since the last call.
  std::vector<std::string> asked() {
    std::vector<std::string> methods;
    for (const FakeRegistry::Request& request : upstream_->take_requests()) methods.push_back(request.method);
    return methods;
  }
  std::string digest_at(const std::string& path) const { return served_.get(path).header("docker-content-digest"); }

  TestLayer layer_ = noise_layer(kib(300), 1);
  Image image_ = make_image({layer_});
  const std::string& content_ = *layer_.blob.content;
  std::string blob_ = "/blobs/" + layer_.blob.descriptor.digest.string();
  std::string base_ = "/v2/docker.io/library/base";
  std::atomic<int> forced_status_{0};
  std::optional<FakeRegistry> upstream_{[this](FakeRegistry::Request&) {
    return forced_status_ == 0 ? std::nullopt : std::optional{HttpResponse{forced_status_, {{"retry-after", "60"}}}};
  }};
  std::string own_port_ = free_address();
  ServedCache served_{hub_at(upstream_->host()) + fmt::format("listen = \"{}\"", own_port_)};
};

TEST_F(RegistryMirror, OneCopyAnswersByPrefixByNamespaceAndOnItsOwnPort) {
  EXPECT_TRUE(served_.get(base_ + blob_).body == content_);
  EXPECT_TRUE(served_.get("/v2/docker.io/base" + blob_).body == content_);
  const HttpResponse by_namespace = served_.get("/v2/library/base" + blob_ + "?ns=docker.io");
  EXPECT_TRUE(by_namespace.body == content_);
  EXPECT_EQ(by_namespace.header("oci-namespace"), "docker.io");
  EXPECT_TRUE(send({.url = "http://" + own_port_ + "/v2/library/base" + blob_, .proxy = ""}).body == content_);
  EXPECT_TRUE(served_.get("/v2/docker.io/team/derived" + blob_).body == content_);
  EXPECT_THAT(asked(), ElementsAre("GET"));
}

TEST_F(RegistryMirror, FollowsATagWithoutSpendingThePullQuota) {
  parallel_for(8, 8,
               [&](std::size_t) { EXPECT_EQ(digest_at(base_ + "/manifests/1"), image_.descriptor.digest.string()); });
  EXPECT_EQ(std::ranges::count(asked(), "GET"), 1);
  served_.get(base_ + "/manifests/" + image_.descriptor.digest.string());
  EXPECT_THAT(asked(), IsEmpty());

  const Image newer = make_image({noise_layer(kib(1), 2)});
  upstream_->add("library/base:1", newer);
  EXPECT_EQ(digest_at(base_ + "/manifests/1"), newer.descriptor.digest.string());
  EXPECT_THAT(asked(), ElementsAre("HEAD", "GET"));
}

TEST_F(RegistryMirror, ServesWhatItHasWhileTheUpstreamIsDown) {
  served_.get(base_ + "/manifests/1");
  served_.get(base_ + blob_);
  upstream_.reset();
  EXPECT_EQ(digest_at(base_ + "/manifests/1"), image_.descriptor.digest.string());
  EXPECT_TRUE(served_.get(base_ + blob_).body == content_);
  EXPECT_THAT(served_.get(base_ + "/tags/list").body, HasSubstr(R"("tags":["1"])"));
  EXPECT_EQ(served_.get(base_ + "/manifests/2").status, 502);
  EXPECT_EQ(served_.get(base_ + "/blobs/" + Digest::of("other").string()).status, 502);
}

TEST_F(RegistryMirror, ItsCopyCanGoAtOnceAndIsFetchedAgainForALatePull) {
  served_.get(base_ + "/manifests/1");
  served_.get(base_ + blob_);
  const auto survey = [&] { return survey_holdings(served_.cache(), [](const std::string&) { return true; }); };
  ASSERT_TRUE(eventually([&] { return survey().files.size() == 2; }));
  const Holdings held = survey();
  EXPECT_TRUE(std::ranges::none_of(held.tags, &CacheTag::in_grace));
  EXPECT_TRUE(std::ranges::none_of(held.files, &CacheFile::held));
  for (const CacheTag& tag : held.tags) EXPECT_TRUE(evict(served_.cache(), tag)) << tag.name;
  served_.cache().collect();
  EXPECT_THAT(survey().files, IsEmpty());
  EXPECT_TRUE(served_.get(base_ + blob_).body == content_);
}

TEST_F(RegistryMirror, OutlastsARateLimitAndRecovers) {
  upstream_->add("library/base:2", make_image({noise_layer(kib(1), 2)}));
  served_.get(base_ + "/manifests/1");
  forced_status_ = 429;
  EXPECT_EQ(served_.get(base_ + "/manifests/1").status, 200);
  EXPECT_THAT(served_.get(base_ + "/manifests/2").body, HasSubstr("rate limit"));
  forced_status_ = 0;
  EXPECT_EQ(served_.get(base_ + "/manifests/2").status, 200);
}

TEST_F(RegistryMirror, StopsServingATagThatTheUpstreamRefusesOrDropped) {
  served_.get(base_ + "/manifests/1");
  forced_status_ = 403;
  EXPECT_EQ(outcome(served_.get(base_ + "/manifests/1")), "403 DENIED");
  forced_status_ = 404;
  EXPECT_EQ(outcome(served_.get(base_ + "/manifests/1")), "404 MANIFEST_UNKNOWN");
  EXPECT_EQ(outcome(served_.get(base_ + blob_)), "404 BLOB_UNKNOWN");
  upstream_.reset();
  EXPECT_EQ(served_.get(base_ + "/manifests/1").status, 502);
}

TEST_F(RegistryMirror, NothingPushedCanPassForAnUpstreamsImage) {
  EXPECT_EQ(outcome(served_.post_blob("docker.io/library/base", "poison")), "403 DENIED");
  EXPECT_EQ(outcome(served_.send("PUT", "/v2/library/base/manifests/1?ns=docker.io", "{}")), "403 DENIED");
  EXPECT_EQ(send({.method = "POST", .url = "http://" + own_port_ + "/v2/a/blobs/uploads/", .proxy = ""}).status, 403);

  push(make_image({noise_layer(kib(1), 2)}), served_.host() + "/library/base:1");
  EXPECT_EQ(digest_at("/v2/library/base/manifests/1?ns=docker.io"), image_.descriptor.digest.string());
  EXPECT_EQ(served_.get("/v2/library/base/manifests/1?ns=" + served_.host()).status, 200);

  FakeRegistry unlisted;
  EXPECT_EQ(outcome(served_.get("/v2/library/base/manifests/1?ns=" + unlisted.host())), "404 NAME_UNKNOWN");
  EXPECT_THAT(unlisted.take_requests(), IsEmpty());
}

TEST_F(RegistryMirror, HeadAndSmallRangesDoNotFetchTheBlob) {
  EXPECT_EQ(served_.send("HEAD", base_ + blob_).header("content-length"), std::to_string(content_.size()));
  EXPECT_EQ(served_.get(base_ + blob_, {{"Range", "bytes=100-103"}}).body, content_.substr(100, 4));
  EXPECT_EQ(served_.cache().stats().blobs, 0U);
  EXPECT_TRUE(served_.get(base_ + blob_, {{"Range", "bytes=100-"}}).body == content_.substr(100));
  EXPECT_EQ(served_.cache().stats().blobs, 1U);
}

TEST(MirrorLogin, SendsTheUpstreamItsOwnCredentialsAndNoClients) {
  FakeRegistry upstream{[](FakeRegistry::Request& request) -> std::optional<HttpResponse> {
    if (request.header("authorization") == Credentials{"robot", "upstream-secret"}.basic()) return std::nullopt;
    return HttpResponse{401, {{"www-authenticate", "Basic realm=\"test\""}}};
  }};
  upstream.add("team/app:1", make_image({}));
  const std::string path = "/v2/docker.io/team/app/manifests/1";
  const Headers clients{{"Authorization", Credentials{"robot", "upstream-secret"}.basic()}};
  EXPECT_EQ(outcome(ServedCache{hub_at(upstream.host())}.get(path, clients)), "403 DENIED");
  const Scratch secrets;
  const std::string login =
      fmt::format("user = \"robot\"\npassword_file = \"{}\"", put(secrets / "p", "upstream-secret").native());
  EXPECT_EQ(ServedCache{hub_at(upstream.host()) + login}.get(path).status, 200);
}

TEST(MirrorLogin, FollowsAPasswordThatChanges) {
  std::atomic<const char*> valid = "first";
  FakeRegistry upstream{[&](FakeRegistry::Request& request) -> std::optional<HttpResponse> {
    if (request.header("authorization") == Credentials{"robot", valid.load()}.basic()) return std::nullopt;
    return HttpResponse{401, {{"www-authenticate", "Basic realm=\"test\""}}};
  }};
  upstream.add("team/app:1", make_image({}));
  const Scratch secrets;
  const Path file = put(secrets / "p", "first");
  const ServedCache served{hub_at(upstream.host()) +
                           fmt::format("user = 'robot'\npassword_file = '{}'", file.native())};
  const auto pull = [&] { return served.get("/v2/docker.io/team/app/manifests/1").status; };
  EXPECT_EQ(pull(), 200);
  put(file, "");  // As a shell leaves it until the command that fetches the password has answered.
  EXPECT_EQ(pull(), 200);
  valid = "second";
  EXPECT_EQ(pull(), 403);
  put(file, "second\n");
  EXPECT_EQ(pull(), 200);
}

TEST(MirrorLogin, ItsOwnPortAsksForNoLoginUnlessPullsNeedOne) {
  FakeRegistry upstream;
  upstream.add("library/base:1", make_image({}));
  const Scratch secrets;
  for (const bool open : {true, false}) {
    const std::string port = free_address();
    const ServedCache served{
        fmt::format("anonymous_pull = {}{}[[http.mirror]]\nregistry = 'docker.io'\nurl = 'http://{}'\nlisten = '{}'",
                    open, user_table(secrets.path(), "main"), upstream.host(), port)};
    const auto status = [&](const char* path, const Headers& login) {
      return send({.url = "http://" + port + path, .headers = login, .proxy = ""}).status;
    };
    EXPECT_EQ(status("/v2/", {}), open ? 200 : 401);
    EXPECT_EQ(status("/v2/library/base/manifests/1", login_as("hub-user")), open ? 200 : 401);
    EXPECT_EQ(status("/v2/library/base/manifests/1", login_as("main")), 200);
    EXPECT_EQ(served.get("/v2/_token", login_as("hub-user")).status, 401);
  }
}

TEST(MirrorOfAnUpstreamThatRefusesHead, AnswersHeadFromTheStartOfAGet) {
  for (const int refusal : {401, 403, 405}) {
    FakeRegistry upstream{[&](FakeRegistry::Request& request) {
      return request.method == "HEAD" ? std::optional{HttpResponse{refusal}} : std::nullopt;
    }};
    const TestLayer layer = upstream.huge_layer(gib(100), false);
    upstream.add("team/app:1", make_image({}));
    ServedCache served{hub_at(upstream.host())};
    const std::string app = "/v2/docker.io/team/app";
    const HttpResponse head = served.send("HEAD", app + "/blobs/" + layer.blob.descriptor.digest.string());
    EXPECT_EQ(head.status, 200) << refusal;
    EXPECT_EQ(head.header("content-length"), std::to_string(layer.blob.descriptor.size.count));
    EXPECT_EQ(served.cache().stats().blobs, 0U);
    EXPECT_EQ(served.send("HEAD", app + "/blobs/" + Digest::of("absent").string()).status, 404);
    EXPECT_EQ(served.send("HEAD", app + "/manifests/1").status, 200);
  }
}

/// An upstream of one blob that stops halfway until it is let go on.
class SlowUpstream : public testing::Test {
 protected:
  ~SlowUpstream() override { held_ = false; }

  http::Answer serve(const http::Request& /*request*/) {
    ++fetches_;
    const auto read = [this, sent = sent_.load()](std::uint64_t offset, std::span<char> buffer) {
      const std::size_t half = sent->size() / 2;
      if (offset >= half) eventually([&] { return !held_; });
      return sent->copy(buffer.data(), std::min(buffer.size(), offset < half ? half - offset : half), offset);
    };
    return http::Response{.stream = {{Bytes{promised_.size()}, read}}};
  }

  /// A client that has got the start of the blob.
  RawConnection begun() const {
    RawConnection client{served_.host()};
    client.write(fmt::format("GET {} HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n", path_));
    EXPECT_THAT(client.read("start"), HasSubstr("start"));
    return client;
  }
  static std::string body_of(RawConnection& client) {
    const std::string& all = client.read();
    return all.substr(all.find("\r\n\r\n") + 4);
  }

  const std::string promised_ = "start" + noise(kib(600), 1);
  const std::string wrong_ = "start" + noise(kib(600), 2);
  const std::string short_ = promised_.substr(0, kib(500).count);
  std::atomic<const std::string*> sent_ = &promised_;
  const std::string path_ = "/v2/docker.io/library/base/blobs/" + Digest::of(promised_).string();
  std::atomic<bool> held_{true};
  std::atomic<int> fetches_{0};
  http::Server upstream_{{.port = 0}, {}, std::bind_front(&SlowUpstream::serve, this)};
  ServedCache served_{hub_at(upstream_.address().string())};
};

TEST_F(SlowUpstream, ClientsReadOneDownloadAsItComes) {
  std::vector<RawConnection> clients;
  clients.reserve(4);
  for (int i = 0; i < 4; ++i) clients.push_back(begun());
  clients.erase(clients.begin());  // The one that caused the download leaves.
  held_ = false;
  for (RawConnection& client : clients) EXPECT_TRUE(body_of(client) == promised_);
  EXPECT_TRUE(served_.get(path_).body == promised_);
  EXPECT_EQ(fetches_, 1);
}

TEST_F(SlowUpstream, WrongOrShortBlobIsNeitherCompletedNorKept) {
  for (const std::string* wrong : {&wrong_, &short_}) {
    sent_ = wrong;
    held_ = true;
    RawConnection client = begun();
    held_ = false;
    EXPECT_LT(body_of(client).size(), promised_.size());
    EXPECT_EQ(served_.cache().stats().blobs, 0U);
  }
  sent_ = &promised_;
  EXPECT_TRUE(served_.get(path_).body == promised_);
}

TEST_F(SlowUpstream, StoppingDoesNotWaitForIt) {
  RawConnection client = begun();
  served_.stop();
  EXPECT_LE(body_of(client).size(), promised_.size() / 2);
  EXPECT_EQ(served_.cache().stats().blobs, 0U);
}

}  // namespace
}  // namespace headroom::test
