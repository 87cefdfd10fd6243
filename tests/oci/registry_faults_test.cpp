#include <gmock/gmock.h>

#include <future>

#include "agent/http/server.h"
#include "oci/registry.h"
#include "tests/support/fake_registry.h"
#include "tests/support/lab.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using namespace std::chrono_literals;
using Answer = std::optional<HttpResponse>;
using Request = FakeRegistry::Request;

auto fails_as(ErrorKind kind) { return testing::Throws<Error>(testing::Property(&Error::kind, kind)); }

class RegistryFaults : public testing::Test {
 protected:
  static Reference app_at(const std::string& host) { return Reference::parse(host + "/app:1"); }

  /// Serves the layer for any path, and cuts the connection after `sent_` bytes of it.
  http::Answer serve(const http::Request& /*request*/) {
    ++requests_;
    const auto read = [this](std::uint64_t offset, std::span<char> buffer) {
      return std::string_view{content_}.substr(0, sent_).copy(buffer.data(), buffer.size(), offset);
    };
    return http::Response{.stream = {{layer_.size, read}}};
  }
  http::Handler handler() { return std::bind_front(&RegistryFaults::serve, this); }

  Scratch folder_;
  RegistrySettings settings_{.docker_config = folder_.path(), .first_retry = 1ms};
  RegistryClient client_{settings_};
  std::string content_ = noise(kib(100), 1);
  Descriptor layer_ = Descriptor::of(media_type::kOciTar, content_);
  std::atomic<std::size_t> sent_{content_.size()};
  std::atomic<int> requests_{0};
};

TEST_F(RegistryFaults, AReadOutlastsARestart) {
  RegistryClient patient{{.docker_config = folder_.path(), .first_retry = 1s}};
  std::optional<http::Server> server{std::in_place, ListenAddress{.port = 0}, std::nullopt, handler()};
  const ListenAddress address = server->address();
  EXPECT_TRUE(patient.blob(app_at(address.string()), layer_) == content_);
  sent_ = 100;
  std::future<std::string> read = std::async([&] { return patient.blob(app_at(address.string()), layer_); });
  ASSERT_TRUE(eventually([&] { return requests_ > 1; }));
  server.reset();
  sent_ = content_.size();
  server.emplace(address, std::nullopt, handler());
  EXPECT_TRUE(read.get() == content_);
}

TEST_F(RegistryFaults, APartIsNeverTakenForTheWholeNorGivenTwice) {
  const http::Server server{{.port = 0}, {}, handler()};
  const Reference app = app_at(server.address().string());
  client_.blob(app, layer_);
  sent_ = 1000;
  requests_ = 0;
  EXPECT_THAT([&] { client_.blob(app, layer_); }, fails_as(ErrorKind::unreachable));
  EXPECT_EQ(requests_.exchange(0), 4);
  EXPECT_THAT([&] { client_.range(app, layer_.digest, 0, kib(2)); }, fails_as(ErrorKind::unreachable));
  EXPECT_EQ(requests_, 1);
}

TEST_F(RegistryFaults, ACopyFromAShortOrWrongSourceLeavesNothing) {
  const http::Server source{{.port = 0}, {}, handler()};
  ServedCache target;
  const auto copy = [&](const Descriptor& blob) {
    client_.copy_blob(app_at(source.address().string()), app_at(target.host()), blob);
  };
  EXPECT_THROW(copy(Descriptor::of(layer_.media_type, noise(layer_.size, 2))), Error);
  sent_ = 1000;
  EXPECT_THAT([&] { copy(layer_); }, testing::ThrowsMessage<Error>(testing::HasSubstr(source.address().string())));
  EXPECT_EQ(target.cache().stats().blobs, 0U);
}

TEST_F(RegistryFaults, AnotherRangeThanTheOneAskedForIsNotUsed) {
  FakeRegistry registry{[](const Request&) {
    return HttpResponse{206, {{"Content-Range", "bytes 8-15/99"}}, "12345678"};
  }};
  for (const std::uint64_t offset : {0, 80}) {
    EXPECT_EQ(client_.range(app_at(registry.host()), layer_.digest, offset, {8}), std::nullopt);
  }
}

TEST_F(RegistryFaults, AnAnswerPastItsLimitIsRefused) {
  FakeRegistry registry{[](const Request&) { return HttpResponse{200, {}, std::string(mib(17).count, ' ')}; }};
  EXPECT_THAT([&] { client_.manifest(app_at(registry.host())); }, fails_as(ErrorKind::corrupt));
  EXPECT_THAT([&] { client_.blob(app_at(registry.host()), layer_); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("limit of 16.0 MiB")));
}

TEST_F(RegistryFaults, AStalledTokenServiceEndsWithTheRequestsTimeoutOrStop) {
  std::atomic<bool> released{false};
  std::stop_source stop;
  FakeRegistry registry{[&](const Request& request) -> Answer {
    const std::string realm = "http://" + request.header("host") + "/token";
    if (!request.target.starts_with("/token"))
      return HttpResponse{401, {{"WWW-Authenticate", "Bearer realm=" + realm}}};
    stop.request_stop();
    eventually([&] { return released.load(); });
    return HttpResponse{200, {}, R"({"token": "late"})"};
  }};
  RegistryConnection server{"http://" + registry.host(), settings_};
  EXPECT_THAT([&] { server.exchange({.url = "/v2/", .stop = stop.get_token()}, "a"); },
              testing::ThrowsMessage<Error>(testing::HasSubstr("was stopped")));
  EXPECT_THAT([&] { server.exchange({.url = "/v2/", .timeout = 200ms}, "a"); }, fails_as(ErrorKind::unreachable));
  released = true;
  std::size_t requests = 0;
  eventually([&] { return (requests += registry.take_requests().size()) >= 3; });
  EXPECT_EQ(requests, 3U);  // A stall is not tried again.
}

}  // namespace
}  // namespace headroom::test
