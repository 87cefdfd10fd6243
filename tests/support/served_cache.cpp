#include "tests/support/served_cache.h"

#include <arpa/inet.h>
#include <fmt/core.h>

#include <array>

#include "base/socket.h"
#include "core/host/configuration.h"
#include "oci/credentials.h"
#include "tests/support/lab.h"

namespace headroom::test {

ServedCache::ServedCache(const std::string& config, const Path& folder)
    : cache_{(folder.empty() ? scratch_.path() : folder) / "cache"} {
  service_.emplace(*parse_config("[http]\nlisten = \"127.0.0.1:0\"\n" + config, "config.toml").http, cache_, monitor_);
}

HttpResponse ServedCache::send(const std::string& method, const std::string& path, const std::string& body,
                               const Headers& headers) const {
  return headroom::send({.method = method,
                         .url = "http://" + host() + path,
                         .headers = headers,
                         .body = body,
                         .proxy = "",
                         .timeout = std::chrono::minutes{2}});
}

HttpResponse ServedCache::post_blob(const std::string& repository, const std::string& content,
                                    const Headers& headers) const {
  const std::string path = fmt::format("/v2/{}/blobs/uploads/?digest={}", repository, Digest::of(content).string());
  return send("POST", path, content, headers);
}

std::string outcome(const HttpResponse& response) {
  if (!response.body.starts_with("{\"errors\"")) return std::to_string(response.status);
  const Json error = Json::parse(response.body, "the answer")["errors"].elements().at(0);
  return fmt::format("{} {}", response.status, error["code"].string());
}

std::string user_table(const Path& folder, const std::string& name) {
  const Path file = put(folder / (name + ".password"), name + "-secret\n");
  std::filesystem::permissions(file, std::filesystem::perms::owner_read | std::filesystem::perms::owner_write);
  return fmt::format("\n[[http.user]]\nname = \"{}\"\npassword_file = \"{}\"\n", name, file.native());
}

Headers login_as(const std::string& name) { return {{"Authorization", Credentials{name, name + "-secret"}.basic()}}; }

std::string tls_keys(const Path& folder) {
  output_of({.arguments = {"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                           "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", folder / "tls.key",
                           "-out", folder / "tls.crt"}});
  return fmt::format("tls_certificate = \"{0}/tls.crt\"\ntls_key = \"{0}/tls.key\"\n", folder.native());
}

/// The port stays bound, so that the kernel gives it to no one else. A server with SO_REUSEADDR can still listen on it.
std::string free_address() {
  static std::vector<Fd> reserved;
  const Fd& socket = reserved.emplace_back(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  const int on = 1;
  if (::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&address), length) != 0 ||
      ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length) != 0) {
    throw errno_error("reserve", "a port");
  }
  return fmt::format("127.0.0.1:{}", ntohs(address.sin_port));
}

RawConnection::RawConnection(const std::string& host) : socket_{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)} {
  const sockaddr_in address{AF_INET, htons(ListenAddress::parse(host).port), {htonl(INADDR_LOOPBACK)}};
  set_timeout(socket_, std::chrono::minutes{1});
  if (::connect(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw errno_error("connect to", host);
  }
}

void RawConnection::write(std::string_view data) const {
  if (::send(socket_.get(), data.data(), data.size(), MSG_NOSIGNAL) != static_cast<ssize_t>(data.size())) {
    throw errno_error("write to", "the server");
  }
}

const std::string& RawConnection::read(std::string_view mark) {
  std::array<char, 65536> buffer{};
  while (mark.empty() || received_.find(mark) == std::string::npos) {
    const ssize_t count = ::recv(socket_.get(), buffer.data(), buffer.size(), 0);
    if (count < 0 && errno == EAGAIN) throw errno_error("read from", "the server");
    if (count <= 0) break;
    received_.append(buffer.data(), count);
  }
  return received_;
}

}  // namespace headroom::test
