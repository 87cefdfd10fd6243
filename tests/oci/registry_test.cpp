#include "oci/registry.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "tests/support/fake_registry.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using Request = FakeRegistry::Request;
using Answer = std::optional<HttpResponse>;
using testing::HasSubstr;

/// "me:se:cret"
constexpr const char* kLogin = "bWU6c2U6Y3JldA==";

class Registry : public testing::Test {
 protected:
  RegistryClient client(std::vector<RegistryConfig> registries = {}) const {
    return RegistryClient{{std::move(registries), folder_.path(), {}, std::chrono::milliseconds{1}}};
  }
  Reference serve(FakeRegistry& registry) const { return Reference::parse(registry.add("team/app:1", image_)); }
  void log_in(const FakeRegistry& registry, const std::string& key = "auth", const std::string& value = kLogin) const {
    put(folder_ / "config.json",
        fmt::format(R"({{"auths": {{"https://{}/v2/": {{"{}": "{}"}}}}}})", registry.host(), key, value));
  }
  ErrorKind failure_of(const Reference& reference) const {
    try {
      client().manifest(reference.at(image_.descriptor.digest));
    } catch (const Error& error) {
      return error.kind();
    }
    return ErrorKind::usage;
  }

  /// A registry that hands out a token to requests for which `accepts` holds.
  static FakeRegistry::Hook with_tokens(const std::function<bool(const Request&)>& accepts) {
    return [accepts](const Request& request) -> Answer {
      if (request.target.starts_with("/token"))
        return HttpResponse{accepts(request) ? 200 : 401, {}, R"({"access_token": "T"})"};
      if (request.header("authorization") == "Bearer T") return std::nullopt;
      const std::string realm = "http://" + request.header("host") + "/token";
      return HttpResponse{401, {{"WWW-Authenticate", R"(Bearer scope="a:b,c",realm=")" + realm + R"(",service="s")"}}};
    };
  }

  Scratch folder_;
  TestLayer layer_ = noise_layer(mib(1), 1);
  Image image_ = make_image({layer_});
};

TEST_F(Registry, ExchangesALoginForOneTokenPerRepository) {
  std::atomic<int> tokens{0};
  FakeRegistry registry{with_tokens([&](const Request& request) {
    ++tokens;
    return request.header("authorization") == std::string{"Basic "} + kLogin &&
           request.target == "/token?service=s&scope=repository:team/app:pull";
  })};
  const Reference reference = serve(registry);
  EXPECT_EQ(failure_of(reference), ErrorKind::denied);

  log_in(registry);
  tokens = 0;
  RegistryClient logged_in = client();
  EXPECT_EQ(logged_in.resolve(reference), image_.descriptor.digest);
  EXPECT_TRUE(logged_in.manifest(reference));
  EXPECT_EQ(logged_in.resolve(reference.at("absent")), std::nullopt);
  EXPECT_EQ(tokens, 1);
}

TEST_F(Registry, PostsAnIdentityToken) {
  FakeRegistry registry{with_tokens([](const Request& request) {
    return request.method == "POST" && request.body.ends_with("grant_type=refresh_token&refresh_token=a%26b");
  })};
  log_in(registry, "identitytoken", "a&b");
  EXPECT_TRUE(client().resolve(serve(registry)));
}

TEST_F(Registry, ARedirectKeepsTheRangeAndDropsTheCredentials) {
  FakeRegistry storage;
  serve(storage);
  FakeRegistry registry{[&](const Request& request) -> Answer {
    if (request.header("authorization").empty()) return HttpResponse{401, {{"WWW-Authenticate", "Basic realm=x"}}};
    return HttpResponse{307, {{"Location", "http://" + storage.host() + request.target}}};
  }};
  log_in(registry);
  EXPECT_EQ(client().range(serve(registry), layer_.blob.descriptor.digest, 100, {8}),
            layer_.blob.content->substr(100, 8));
  const std::vector<Request> seen = storage.take_requests();
  ASSERT_EQ(seen.size(), 1U);
  EXPECT_EQ(seen[0].header("authorization"), "");
}

TEST_F(Registry, ARedirectToAnotherRegistryGetsThatOnesOwnToken) {
  FakeRegistry other{with_tokens([](const Request& request) {
    return request.header("authorization").empty() && request.target.ends_with("scope=a:b,c");
  })};
  serve(other);
  FakeRegistry registry{[&](const Request& request) -> Answer {
    if (request.header("authorization").empty()) return HttpResponse{401, {{"WWW-Authenticate", "Basic realm=x"}}};
    return HttpResponse{307, {{"Location", "http://" + other.host() + request.target}}};
  }};
  log_in(registry);
  EXPECT_EQ(client().resolve(serve(registry)), image_.descriptor.digest);
}

TEST_F(Registry, TakesALoginFromPodmansFile) {
  FakeRegistry registry{with_tokens([](const Request& request) { return !request.header("authorization").empty(); })};
  log_in(registry);
  std::filesystem::rename(folder_ / "config.json", folder_ / "auth.json");
  put(folder_ / "config.json", "{}");
  RegistryClient podmans{{.docker_config = folder_.path(), .auth_files = {folder_ / "absent", folder_ / "auth.json"}}};
  EXPECT_TRUE(podmans.resolve(serve(registry)));
}

TEST_F(Registry, RetriesAFewTimesAndNoMore) {
  std::atomic<int> refusals{2};
  FakeRegistry registry{[&](const Request& /*request*/) -> Answer {
    const int left = refusals--;
    return left > 0 ? Answer{HttpResponse{left % 2 == 0 ? 429 : 503}} : std::nullopt;
  }};
  const Reference reference = serve(registry);
  EXPECT_TRUE(client().resolve(reference));
  refusals = 100;
  EXPECT_EQ(failure_of(reference), ErrorKind::unreachable);
  EXPECT_EQ(refusals, 96);
}

TEST_F(Registry, ARedirectLoopEnds) {
  FakeRegistry registry{[](const Request& request) { return HttpResponse{302, {{"Location", request.target}}}; }};
  EXPECT_EQ(failure_of(serve(registry)), ErrorKind::unreachable);
}

TEST_F(Registry, AManifestMustHashToItsDigest) {
  FakeRegistry registry{[](const Request& /*request*/) { return HttpResponse{200, {}, "{}"}; }};
  EXPECT_EQ(failure_of(serve(registry)), ErrorKind::corrupt);
}

TEST_F(Registry, AsksMirrorsInOrderBeforeTheRegistry) {
  FakeRegistry registry;
  FakeRegistry empty;
  FakeRegistry mirror;
  serve(mirror);
  RegistryClient mirrored = client({{registry.host(), {empty.host(), "http://" + mirror.host() + "/"}}});
  EXPECT_TRUE(mirrored.manifest(serve(registry)));
  EXPECT_THAT(mirror.take_requests().at(0).target, HasSubstr("/v2/team/app/manifests/1?ns=127.0.0.1"));
  EXPECT_EQ(empty.take_requests().size(), 1U);
  EXPECT_TRUE(registry.take_requests().empty());
  EXPECT_TRUE(mirrored.manifest(Reference::parse(registry.add("only/here:1", image_))));
}

TEST_F(Registry, AServerThatIgnoresRangesGivesOnlyTheStart) {
  FakeRegistry registry{[](Request& request) {
    request.headers.erase("range");
    return Answer{};
  }};
  const Reference reference = serve(registry);
  EXPECT_EQ(client().range(reference, layer_.blob.descriptor.digest, 100, {8}), std::nullopt);
  EXPECT_EQ(client().range(reference, layer_.blob.descriptor.digest, 0, {8}), layer_.blob.content->substr(0, 8));
}

}  // namespace
}  // namespace headroom::test
