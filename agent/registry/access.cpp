#include "agent/registry/access.h"

#include <fmt/format.h>
#include <openssl/crypto.h>
#include <openssl/hmac.h>
#include <openssl/rand.h>

#include "agent/registry/responses.h"
#include "base/http.h"
#include "base/text.h"
#include "oci/credentials.h"

namespace headroom::registry {
namespace {

constexpr std::string_view kAnonymousToken = "anonymous";
/// A job's token is its login after this, and so ends with it.
constexpr std::string_view kJobToken = "job.";
constexpr std::uint64_t kTokenSeconds = 3600;
constexpr std::string_view kWrongLogin = "the user's name or password is wrong";

std::uint64_t steady_seconds() { return std::chrono::steady_clock::now().time_since_epoch() / std::chrono::seconds{1}; }

bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

/// What follows the scheme of an Authorization header.
std::string_view secret_in(std::string_view header) { return trim(header.substr(header.find(' ') + 1)); }

/// `problem` is an error code of RFC 6750, or empty. It makes BuildKit drop a token that it has kept.
http::Response challenge(const http::Request& request, const std::string& scope, std::string_view problem,
                         std::string_view message) {
  std::string header = fmt::format(R"(Bearer realm="{}://{}{}",service="headroom")", request.tls ? "https" : "http",
                                   url_encode(request.header("host"), ":[]"), kTokenPath);
  if (!scope.empty()) header += fmt::format(",scope=\"{}\"", scope);
  if (!problem.empty() && request.headers.contains("authorization")) header += fmt::format(",error=\"{}\"", problem);
  return refusal(401, "UNAUTHORIZED", message).with("WWW-Authenticate", header);
}

std::string scope_of(const Route& route, bool writes) {
  return route.has_repository() ? fmt::format("repository:{}:{}", route.repository, writes ? "pull,push" : "pull") : "";
}

http::Response beyond_limits(const UserConfig& user) {
  if (user.read_only) return refusal(403, "DENIED", fmt::format("{} may only pull", user.name));
  return refusal(403, "DENIED", fmt::format("{} may push only under {}", user.name, join(user.push_prefixes, ", ")));
}

}  // namespace

Access::Access(const HttpConfig& config, const JobLogins& jobs)
    : jobs_{jobs},
      anonymous_pull_{config.anonymous_pull},
      anonymous_push_{config.anonymous_push},
      serves_builds_{config.builds} {
  if (RAND_bytes(key_.data(), static_cast<int>(key_.size())) != 1) {
    throw Error{ErrorKind::failed, "cannot make a key for the registry's tokens"};
  }
  for (const UserConfig& user : config.users) {
    users_.push_back({user, sign(secret_in(Credentials{user.name, read_password(user.password_file)}.basic()))});
  }
}

std::optional<http::Response> Access::refuse(const http::Request& request, const Route& route, bool writes) const {
  const Caller caller = identify(request);
  if (is_build_cache(route.repository)) return refuse_cache(request, route, writes, caller);
  if (caller.scopes && route.endpoint == Endpoint::ping) return std::nullopt;
  const std::string scope = scope_of(route, writes);
  if (!caller.genuine) return challenge(request, scope, "invalid_token", "the password is wrong or the token is old");
  if (caller.user != nullptr) {
    if (writes && !caller.user->config.may_push(route.repository)) return beyond_limits(caller.user->config);
    return std::nullopt;
  }
  const bool must_ask = route.endpoint == Endpoint::ping && (!users_.empty() || serves_builds_) &&
                        request.header("authorization").empty();
  if (!must_ask && (writes ? anonymous_push_ : anonymous_pull_)) return std::nullopt;
  return challenge(request, scope, "insufficient_scope",
                   users_.empty() ? "pushing needs credentials: give headroom an [[http.user]], or set anonymous_push"
                                  : "this needs credentials: run docker login");
}

std::optional<http::Response> Access::refuse_cache(const http::Request& request, const Route& route, bool writes,
                                                   const Caller& caller) {
  if (caller.scopes) {
    if (caller.scopes->allows(route.repository, writes)) return std::nullopt;
    return refusal(403, "DENIED",
                   writes ? fmt::format("this job may write only {}", caller.scopes->own)
                          : fmt::format("this job may read only {}", join(caller.scopes->readable(), " and ")));
  }
  constexpr std::string_view kForJobs = "a build's cache needs the login of a running job: build with headroom run";
  if (to_lower(request.header("authorization")).starts_with("bearer "))
    return challenge(request, scope_of(route, writes), "insufficient_scope", kForJobs);
  // BuildKit would lend a token to the next build of the same user, whichever job's that is. It compares passwords.
  return refusal(401, "UNAUTHORIZED", kForJobs).with("WWW-Authenticate", "Basic realm=\"headroom\"");
}

http::Response Access::issue_token(const http::Request& request) const {
  const Caller caller = identify(request);
  // A token does not buy another, or it would never end.
  if (!caller.genuine || to_lower(request.header("authorization")).starts_with("bearer ")) {
    return refusal(401, "UNAUTHORIZED", kWrongLogin).with("WWW-Authenticate", "Basic realm=\"headroom\"");
  }
  std::string token{kAnonymousToken};
  if (caller.scopes) token = fmt::format("{}{}", kJobToken, secret_in(request.header("authorization")));
  if (caller.user != nullptr) {
    // It outlasts what the client is told, which some count from a later moment.
    const std::string claim = fmt::format("{}.{}", caller.user - users_.data(), steady_seconds() + 2 * kTokenSeconds);
    token = fmt::format("{}.{}", claim, sign(claim));
  }
  return json_response(Json::object({{"token", token}, {"access_token", token}, {"expires_in", kTokenSeconds}}))
      .with("Cache-Control", "no-store");
}

Access::Caller Access::identify(const http::Request& request) const {
  const std::string header = request.header("authorization");
  if (header.empty()) return {};
  const std::string_view secret = secret_in(header);
  if (auto scopes = jobs_.scopes_of(secret.substr(secret.starts_with(kJobToken) ? kJobToken.size() : 0)))
    return {.scopes = std::move(scopes)};
  if (users_.empty()) return {};
  if (to_lower(header).starts_with("bearer ")) return holder_of(secret);
  if (to_lower(header).starts_with("basic ")) {
    const std::string signature = sign(secret);
    for (const User& user : users_) {
      if (same_secret(user.basic, signature)) return {&user};
    }
  }
  return {.genuine = false};
}

Access::Caller Access::holder_of(std::string_view token) const {
  if (token == kAnonymousToken) return {};
  const std::vector<std::string_view> parts = split(token, '.');  // The user's number, the end, their signature.
  if (parts.size() != 3 || !same_secret(parts[2], sign(fmt::format("{}.{}", parts[0], parts[1]))) ||
      parse_unsigned(parts[1]) < steady_seconds()) {
    return {.genuine = false};
  }
  return {&users_.at(parse_unsigned(parts[0]).value())};
}

std::string Access::sign(std::string_view text) const {
  std::array<unsigned char, 32> signature{};
  if (HMAC(EVP_sha256(), key_.data(), static_cast<int>(key_.size()),
           reinterpret_cast<const unsigned char*>(text.data()), text.size(), signature.data(), nullptr) == nullptr) {
    throw Error{ErrorKind::failed, "cannot sign a token"};
  }
  return fmt::format("{:02x}", fmt::join(signature, ""));
}

}  // namespace headroom::registry
