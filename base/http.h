#pragma once

#include <functional>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {

struct HttpResponse {
  int status = 0;
  std::map<std::string, std::string> headers;  ///< By name in lower case.
  std::string body;

  bool ok() const { return status >= 200 && status < 300; }
  /// Empty if absent. `name` is in lower case.
  std::string header(const std::string& name) const;
};

/// What to trust and to present over TLS.
struct TlsOptions {
  std::string authorities;  ///< In PEM; trusted beside the system's.
  std::optional<Path> certificate;
  std::optional<Path> key;
  bool verify = true;
};

struct HttpRequest {
  std::string method = "GET";
  std::string url;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  /// Sent in place of `body`: so many bytes from a descriptor, as they come.
  std::optional<std::pair<const Fd*, Bytes>> upload;
  std::optional<Path> unix_socket;
  std::string
      connect_to;  ///< An address to use in place of the URL's host, whose name the certificate must still have.
  /// Empty: none. Unset: as `https_proxy` and the like say. `no_proxy` holds either way.
  std::optional<std::string> proxy;
  TlsOptions tls;
  std::optional<Duration> timeout = std::chrono::seconds{30};  ///< For the whole exchange.
  std::optional<std::chrono::seconds> longest_stall;           ///< For which nothing may arrive.
  Bytes body_limit = mib(256);
  bool compressed = false;  ///< The server may compress the body for the journey.
  std::stop_token stop;     ///< Ends the exchange early, with what has come so far.
  /// Takes the body of a 2xx answer as it comes, in place of `HttpResponse::body`. Returning false ends the exchange.
  std::function<bool(const HttpResponse& head, std::string_view data)> on_data;
};

/// One exchange; redirects are the caller's to follow. Any status is an answer, and no answer is an `unreachable`
/// error. Safe from any thread; each keeps its own connections open.
HttpResponse send(const HttpRequest& request);

/// Without the user, the password and the query, which may be secret.
std::string url_to_show(std::string_view url);

/// Where a link on the page at `base` leads, without its fragment. Empty unless that is a URL for HTTP.
std::string resolve_url(const std::string& base, const std::string& link);

/// Escapes all but unreserved characters and those in `keep`.
std::string url_encode(std::string_view text, std::string_view keep = {});

}  // namespace headroom
