#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <list>

#include "base/parallel.h"
#include "tests/support/cache_contents.h"
#include "tests/support/lab.h"
#include "tests/support/memory_cap.h"
#include "tests/support/program.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

/// The real agent, with 512 MiB of address space.
class RegistryLimits : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_TRUE(eventually([&] { return agent_.err().find("scanned") != std::string::npos; })) << agent_.err();
  }

  void TearDown() override {
    EXPECT_TRUE(eventually([&] { return request("GET", "/v2/").status == 200; }));
    agent_.signal(SIGTERM);
    const ProcessResult result = agent_.wait();
    EXPECT_EQ(result.exit_code, 0) << result.err;
    EXPECT_THAT(result.err, testing::Not(HasSubstr("bad_alloc")));
  }

  HttpResponse request(const std::string& method, const std::string& path, const std::string& body = {}) const {
    return send({.method = method, .url = "http://" + host_ + path, .body = body, .proxy = ""});
  }
  HttpResponse put_manifest(const std::string& text) const { return request("PUT", "/v2/app/manifests/1", text); }

  std::string host_ = free_address();
  Headroom headroom_{fmt::format("[http]\nlisten = \"{}\"\nanonymous_push = true\n", host_)};
  Process agent_{with_memory_cap(headroom_.invocation({"--verbose", "agent", "--dry-run"}), mib(512))};
};

TEST_F(RegistryLimits, ManifestsThatAreTooLargeOrTooInvolvedAreRefused) {
  std::string members;
  for (int i = 0; i < 200'000; ++i) members += fmt::format(R"("{}":"",)", i);
  EXPECT_EQ(outcome(put_manifest(std::string(kManifestLimit.count + 1, ' '))), "413 MANIFEST_INVALID");
  EXPECT_THAT(put_manifest(R"({"annotations":{)" + members + R"("a":""}})").body, HasSubstr("limit of 1000 members"));
  EXPECT_THAT(put_manifest(R"({"layers":[)" + repeated("{},", 1'000'000) + "{}]}").body,
              HasSubstr("limit of 250000 values"));
  EXPECT_THAT(put_manifest(repeated("[", 100'000)).body, HasSubstr("limit of 200 levels"));
}

TEST_F(RegistryLimits, OnlyAFewLargeManifestsAreTakenAtOnce) {
  const std::string index =
      R"({"schemaVersion":2,"manifests":[],"x":[)" + repeated(R"({"a":"12345678901234567"},)", 120'000) + "0]}";
  parallel_for(16, 16, [&](std::size_t) { EXPECT_THAT(put_manifest(index).status, testing::AnyOf(201, 429)); });

  std::list<RawConnection> unfinished;
  HttpResponse probe;
  // The probe can take the place of one of these, so there may have to be more than the limit.
  EXPECT_TRUE(eventually([&] {
    unfinished.emplace_back(host_).write(
        "PUT /v2/app/manifests/2 HTTP/1.1\r\nHost: test\r\nContent-Length: 4000000\r\n\r\n" + index);
    probe = put_manifest(index);
    return outcome(probe) == "429 TOOMANYREQUESTS";
  }));
  EXPECT_LE(unfinished.size(), 16);
  EXPECT_THAT(probe.body, HasSubstr("4 manifests over 128"));
  EXPECT_EQ(put_manifest(R"({"schemaVersion":2,"manifests":[]})").status, 201);
  unfinished.clear();
  EXPECT_TRUE(eventually([&] { return put_manifest(index).status == 201; }));
}

TEST_F(RegistryLimits, ConnectionsPastTheLimitAreToldToComeBack) {
  std::list<RawConnection> held;
  for (unsigned i = 0; i <= http::kMostConnections; ++i) {
    held.emplace_back(host_).write(
        "POST /v2/app/blobs/uploads/ HTTP/1.1\r\nHost: test\r\nContent-Length: 9\r\nExpect: 100-continue\r\n\r\n");
    ASSERT_THAT(held.back().read("\r\n\r\n"), StartsWith(i < http::kMostConnections ? "HTTP/1.1 100" : "HTTP/1.1 429"));
  }
}

TEST_F(RegistryLimits, UploadsPastTheLimitAreToldToComeBack) {
  const std::string first = request("POST", "/v2/app/blobs/uploads/").header("location");
  for (std::size_t i = 1; i < kMostUploads; ++i) put(headroom_.state() / "cache/uploads" / std::to_string(i), "");
  const HttpResponse refused = request("POST", "/v2/app/blobs/uploads/");
  EXPECT_EQ(outcome(refused), "429 TOOMANYREQUESTS");
  EXPECT_THAT(refused.body, HasSubstr("4096 unfinished uploads"));
  EXPECT_EQ(request("DELETE", first).status, 204);
  EXPECT_EQ(request("POST", "/v2/app/blobs/uploads/").status, 202);
}

}  // namespace
}  // namespace headroom::test
