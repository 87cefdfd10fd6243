#pragma once

#include <array>

#include "agent/http/message.h"
#include "agent/registry/job_logins.h"
#include "agent/registry/route.h"
#include "core/config/http_config.h"

namespace headroom::registry {

/// Who may pull and push. Safe from any thread.
///
/// Clients send a password, or a token that they got for one. Docker sends credentials only to a registry whose /v2/
/// asks for them, and goes on without any only if that asks for a token: so there are tokens, anonymous ones too. A
/// token names its user and is signed with a key that ends with this object.
///
/// A job's login opens its build caches, which nothing else does. Everywhere else it counts as none.
class Access {
 public:
  /// Reads the password files.
  Access(const HttpConfig& config, const JobLogins& jobs);

  /// Nothing if the request may go on.
  std::optional<http::Response> refuse(const http::Request& request, const Route& route, bool writes) const;

  /// Nothing unless the request has a job's login.
  std::optional<CacheScopes> scopes_of(const http::Request& request) const { return identify(request).scopes; }
  bool lets_anyone_pull() const { return anonymous_pull_; }

  /// The answer at `kTokenPath`.
  http::Response issue_token(const http::Request& request) const;

 private:
  struct User {
    UserConfig config;
    std::string basic;  ///< The signature of the value that follows "Basic ".
  };
  struct Caller {
    const User* user = nullptr;         ///< Null for anyone.
    bool genuine = true;                ///< False for a wrong password, and for a token that is forged or old.
    std::optional<CacheScopes> scopes;  ///< A job's.
  };

  static std::optional<http::Response> refuse_cache(const http::Request& request, const Route& route, bool writes,
                                                    const Caller& caller);
  Caller identify(const http::Request& request) const;
  Caller holder_of(std::string_view token) const;
  std::string sign(std::string_view text) const;

  const JobLogins& jobs_;
  std::array<unsigned char, 32> key_{};
  std::vector<User> users_;
  bool anonymous_pull_;
  bool anonymous_push_;
  bool serves_builds_;
};

}  // namespace headroom::registry
