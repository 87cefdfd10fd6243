#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "base/error.h"
#include "base/http.h"
#include "base/once.h"
#include "oci/credentials.h"
#include "oci/registry_settings.h"

namespace headroom {

/// A registry or a mirror as an HTTP peer: its scheme, its challenges, redirects and retries. Safe from any thread.
class RegistryConnection {
 public:
  /// `address` is a host, or a mirror's URL.
  RegistryConnection(std::string_view address, const RegistrySettings& settings);

  const std::string& host() const { return host_; }

  /// Sends a request whose `url` is a path under the server, or a whole URL that the server named. `scopes` are those
  /// of the token that it may need, separated by spaces. Credentials go to this server's own origin and to its token
  /// service only. Throws an `unreachable` error where retries have not helped.
  HttpResponse exchange(HttpRequest request, const std::string& scopes);

 private:
  struct Token {
    std::string header;
    std::chrono::steady_clock::time_point expires;
  };
  struct TokenSlot {
    std::mutex mutex;
    Token token;
  };

  HttpResponse send_to(HttpRequest request) const;
  /// Nothing if a read that can be repeated lost its connection to a server that has answered before, as in a restart.
  std::optional<HttpResponse> send_unless_dropped(HttpRequest request) const;
  HttpResponse send_retrying(const HttpRequest& request) const;
  HttpResponse send_here(HttpRequest request, const std::string& authorization);
  /// To the target of a redirect. If that is a registry too, it gets a token of its own.
  HttpResponse send_elsewhere(const HttpRequest& request, const std::string& scopes);
  HttpResponse send_authorized(const HttpRequest& request, const std::string& scopes);
  /// The Authorization header for these scopes, other than the one that was just `refused`; empty if none is known.
  std::string authorization(const HttpRequest& request, const std::string& scopes, const std::string& refused);
  /// Stops with `cause`, and waits no longer than that would.
  Token fetch_token(const std::string& challenge, const std::string& scopes, const HttpRequest& cause);
  const std::optional<Credentials>& credentials();
  std::string origin();

  const RegistrySettings& settings_;
  std::string host_;
  std::string prefix_;                ///< A mirror's path.
  std::vector<std::string> schemes_;  ///< To try, until one has answered.
  std::mutex mutex_;                  ///< For `schemes_` and the members below.
  std::string challenge_;
  std::optional<Error> silence_;  ///< Why it has never answered, so that later requests do not wait again.
  std::atomic<bool> answered_ = false;
  std::map<std::string, TokenSlot> tokens_;
  Once<std::optional<Credentials>> credentials_;
  Once<std::unique_ptr<RegistryConnection>> others_;  ///< By origin.
};

}  // namespace headroom
