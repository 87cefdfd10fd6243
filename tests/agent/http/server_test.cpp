#include "agent/http/server.h"

#include <gmock/gmock.h>

#include <list>

#include "tests/support/lab.h"
#include "tests/support/served_cache.h"

namespace headroom::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr std::string_view kGet = "GET / HTTP/1.1\r\nHost: test\r\n\r\n";

http::Answer greet(const http::Request& /*request*/) { return http::plain_text(200, "hello"); }

std::string answer_to(const http::Server& server, std::string_view request, std::string_view mark = "\r\n\r\n") {
  RawConnection connection{server.address().string()};
  connection.write(request);
  return connection.read(mark);
}

http::TlsIdentity identity_in(const Path& folder) {
  tls_keys(folder);
  return {*read_file(folder / "tls.crt"), *read_file(folder / "tls.key")};
}

TEST(HttpServer, KeepsAConnectionOpenAfterRefusingASmallBody) {
  const http::Server server{{.port = 0}, {}, [](const http::Request& request) {
                              return http::plain_text(request.is_read() ? 200 : 403, request.method + " done");
                            }};
  RawConnection connection{server.address().string()};
  connection.write("PUT / HTTP/1.1\r\nHost: test\r\nContent-Length: 4\r\n\r\nbody");
  EXPECT_THAT(connection.read("PUT done"), StartsWith("HTTP/1.1 403"));
  connection.write(kGet);
  EXPECT_THAT(connection.read("GET done"), HasSubstr("HTTP/1.1 200"));
}

TEST(HttpServer, RefusesALargeBodyBeforeItIsSent) {
  const http::Server server{{.port = 0}, {}, [](const http::Request&) { return http::plain_text(403, "no"); }};
  for (const std::string framing :
       {"Content-Length: 99999999999", "Transfer-Encoding: chunked", "Content-Length: 4\r\nExpect: 100-continue"}) {
    EXPECT_THAT(answer_to(server, "PUT / HTTP/1.1\r\nHost: test\r\n" + framing + "\r\n\r\n"),
                StartsWith("HTTP/1.1 403"));
  }
}

TEST(HttpServer, ExceptionInAHandlerCostsOnlyItsRequest) {
  const http::Server server{{.port = 0}, {}, [](const http::Request& request) {
                              if (request.path == "/bad") throw std::logic_error{"a secret"};
                              return greet(request);
                            }};
  const HttpResponse failed = send({.url = "http://" + server.address().string() + "/bad", .proxy = ""});
  EXPECT_EQ(failed.status, 500);
  EXPECT_THAT(failed.body, testing::Not(HasSubstr("secret")));
  EXPECT_THAT(answer_to(server, kGet), StartsWith("HTTP/1.1 200"));
}

TEST(HttpServer, StreamThatFailsIsNotTakenForAWholeOne) {
  const auto read = [](std::uint64_t offset, std::span<char> /*buffer*/) -> std::size_t {
    if (offset > 0) throw Error{ErrorKind::corrupt, "damaged"};
    return 10;
  };
  for (const std::optional<Bytes> size : {std::optional{Bytes{20}}, std::optional<Bytes>{}}) {
    const http::Server server{{.port = 0}, {}, [&](const http::Request&) {
                                return http::Response{.stream = {{size, read}}};
                              }};
    EXPECT_THROW(send({.url = "http://" + server.address().string(), .proxy = ""}), Error);
  }
}

TEST(HttpServer, TellsConnectionsPastTheLimitToComeBack) {
  const http::Server server{{.port = 0}, {}, greet};
  std::list<RawConnection> held;
  for (unsigned i = 0; i < http::kMostConnections; ++i) {
    held.emplace_back(server.address().string()).write(kGet);
    ASSERT_THAT(held.back().read("hello"), StartsWith("HTTP/1.1 200"));
  }
  EXPECT_THAT(answer_to(server, kGet, {}), AllOf(StartsWith("HTTP/1.1 429"), HasSubstr("Retry-After")));
  held.pop_back();
  EXPECT_TRUE(eventually([&] { return answer_to(server, kGet).starts_with("HTTP/1.1 200"); }));
}

TEST(HttpServer, TurnsAwayATlsHelloOnAPlainPort) {
  const http::Server server{{.port = 0}, {}, greet};
  EXPECT_THAT(answer_to(server, "\x16\x03\x01 with no end of line", {}), HasSubstr("This port has no TLS"));
}

TEST(HttpServer, ServesTlsAndNothingElseOnItsPort) {
  const Scratch keys;
  const http::TlsIdentity identity = identity_in(keys.path());
  const http::Server server{{.port = 0}, identity, greet};
  const std::string url = "https://" + server.address().string();
  EXPECT_EQ(send({.url = url, .proxy = "", .tls = {.authorities = identity.certificate}}).body, "hello\n");
  EXPECT_THAT(answer_to(server, kGet, {}), HasSubstr("This port needs TLS"));
}

TEST(HttpServer, RefusesToStartWithAKeyOfAnotherCertificate) {
  const Scratch keys;
  const http::TlsIdentity mixed{identity_in(keys.path()).certificate, identity_in(keys.path()).key};
  EXPECT_THAT([&] { http::Server({.port = 0}, mixed, greet); }, testing::ThrowsMessage<Error>(HasSubstr("TLS")));
}

TEST(HttpServer, NamesAPortThatIsTaken) {
  const http::Server first{{.port = 0}, {}, greet};
  EXPECT_THAT([&] { http::Server(first.address(), {}, greet); },
              testing::ThrowsMessage<Error>(HasSubstr(first.address().string())));
}

}  // namespace
}  // namespace headroom::test
