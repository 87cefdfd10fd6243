#include "oci/registry_connection.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr int kAttempts = 4;
constexpr int kMostRedirects = 10;
constexpr auto kLongestWait = 10s;
constexpr std::chrono::seconds kLongestStall = 1min;
/// A registry may hash and move a large blob before it answers.
constexpr std::chrono::seconds kLongestUploadStall = 10min;
/// A failure that takes longer is a stall, and trying again would only multiply the wait.
constexpr Duration kDroppedWithin = 2s;
constexpr std::size_t kNone = std::string_view::npos;

struct Url {
  std::string scheme;  ///< Empty where the text has none.
  std::string host;    ///< With its port, unless that is the scheme's own.
  std::string rest;

  static Url parse(std::string_view text) {
    Url url;
    if (const std::size_t mark = text.find("://"); mark != kNone && mark < text.find_first_of("/?")) {
      url.scheme = to_lower(text.substr(0, mark));
      text.remove_prefix(mark + 3);
    }
    url.host = to_lower(text.substr(0, text.find_first_of("/?#")));
    url.rest = text.substr(url.host.size());
    if (!url.scheme.empty() && url.host.ends_with(url.scheme == "http" ? ":80" : ":443")) {
      url.host.resize(url.host.rfind(':'));
    }
    return url;
  }
  std::string origin() const { return scheme + "://" + host; }
};

std::string resolve(const std::string& base, const std::string& location) {
  if (!Url::parse(location).scheme.empty()) return location;
  const Url from = Url::parse(base);
  if (location.starts_with("//")) return from.scheme + ":" + location;
  if (location.starts_with('/')) return from.origin() + location;
  return from.origin() + from.rest.substr(0, from.rest.rfind('/', from.rest.find('?')) + 1) + location;
}

bool is_loopback(std::string_view host) {
  const std::string_view name = host.substr(0, host.find(':'));
  return host.starts_with("[::1]") || name == "localhost" ||
         (name.starts_with("127.") && name.find_first_not_of("0123456789.") == kNone);
}

/// A parameter of a WWW-Authenticate header, whose quoted values can hold commas.
std::string parameter(std::string_view challenge, std::string_view name) {
  for (std::size_t at = challenge.find(' '); at < challenge.size();) {
    const std::size_t equals = challenge.find('=', at);
    if (equals == kNone) break;
    const bool quoted = challenge.substr(equals + 1).starts_with('"');
    const std::size_t start = equals + (quoted ? 2 : 1);
    const std::size_t end = std::min(challenge.find(quoted ? '"' : ',', start), challenge.size());
    if (to_lower(trim(challenge.substr(at + 1, equals - at - 1))) == name) {
      return std::string{challenge.substr(start, end - start)};
    }
    at = challenge.find(',', end);
  }
  return {};
}

TlsOptions tls_for(const std::string& host, const RegistrySettings& settings) {
  const RegistryConfig config = settings.of(host);
  TlsOptions tls{.verify = !config.insecure};
  if (config.ca) {
    const std::optional<std::string> text = read_file(*config.ca);
    if (!text) {
      throw Error{ErrorKind::usage, fmt::format("{}, the CA of {}, does not exist", config.ca->native(), host),
                  Hint{"correct `ca` in its [[registry]] table"}};
    }
    tls.authorities = *text;
  }
  for (const Path& folder : settings.certificate_folders) {
    std::error_code absent;
    for (const Path& file : std::filesystem::directory_iterator{folder / host, absent}) {
      if (::access(file.c_str(), R_OK) != 0) continue;
      if (file.extension() == ".crt") tls.authorities += "\n" + read_file(file).value_or("");
      if (file.extension() != ".cert" || tls.certificate) continue;
      tls.certificate = file;
      tls.key = Path{file}.replace_extension(".key");
    }
  }
  // Engines obey this variable, and libcurl does not.
  const std::optional<std::string> bundle = environment("SSL_CERT_FILE");
  if (bundle && ::access(bundle->c_str(), R_OK) == 0) tls.authorities += "\n" + read_file(*bundle).value_or("");
  return tls;
}

bool is_redirect(const HttpResponse& response) {
  return response.status > 300 && response.status <= 308 && !response.header("location").empty();
}

}  // namespace

RegistryConnection::RegistryConnection(std::string_view address, const RegistrySettings& settings)
    : settings_{settings} {
  const Url url = Url::parse(address);
  host_ = url.host;
  prefix_ = url.rest.substr(0, url.rest.find_last_not_of('/') + 1);
  // Plain HTTP comes first on loopback: a TLS server refuses it at once, while a plain one can hang on a TLS hello.
  schemes_ = !url.scheme.empty()           ? std::vector{url.scheme}
             : is_loopback(host_)          ? std::vector<std::string>{"http", "https"}
             : settings.of(host_).insecure ? std::vector<std::string>{"https", "http"}
                                           : std::vector<std::string>{"https"};
}

std::string RegistryConnection::origin() {
  const std::scoped_lock lock{mutex_};
  return Url::parse(schemes_.front() + "://" + (host_ == "docker.io" ? "registry-1.docker.io" : host_)).origin();
}

HttpResponse RegistryConnection::send_to(HttpRequest request) const {
  const Url url = Url::parse(request.url);
  if (url.scheme == "https") request.tls = tls_for(url.host == "registry-1.docker.io" ? host_ : url.host, settings_);
  if (url.scheme == "http") request.proxy = environment("HTTP_PROXY");  // libcurl reads only the lower-case one.
  if (is_loopback(url.host)) request.proxy = "";
  if (!request.longest_stall) request.longest_stall = request.upload ? kLongestUploadStall : kLongestStall;
  log::debug("{} {}", request.method, request.url.substr(0, request.url.find('?')));
  HttpResponse response = send(request);
  if (request.stop.stop_requested()) throw Error{ErrorKind::unreachable, "the request to " + host_ + " was stopped"};
  return response;
}

std::optional<HttpResponse> RegistryConnection::send_unless_dropped(HttpRequest request) const {
  bool repeatable = answered_ && (request.method == "GET" || request.method == "HEAD");
  if (request.on_data) {
    request.on_data = [&repeatable, consumer = request.on_data](const HttpResponse& head, std::string_view data) {
      repeatable = false;
      return consumer(head, data);
    };
  }
  const Stopwatch tried;
  try {
    return send_to(request);
  } catch (const Error& error) {
    const bool waited = tried.elapsed() >= std::min<Duration>(request.timeout.value_or(kDroppedWithin), kDroppedWithin);
    if (error.kind() != ErrorKind::unreachable || !repeatable || waited || request.stop.stop_requested()) throw;
    return std::nullopt;
  }
}

HttpResponse RegistryConnection::send_retrying(const HttpRequest& request) const {
  Duration wait = settings_.first_retry;
  for (int attempt = 1;; ++attempt, wait *= 2) {
    std::optional<HttpResponse> answer = attempt < kAttempts ? send_unless_dropped(request) : send_to(request);
    if (!answer) {
      sleep_for(wait, request.stop);
      continue;
    }
    HttpResponse& response = *answer;
    if (response.status != 429 && (response.status < 500 || response.status == 501)) return std::move(response);
    const std::uint64_t asked = parse_unsigned(response.header("retry-after")).value_or(0);
    if (attempt == kAttempts || request.upload || asked > static_cast<std::uint64_t>(kLongestWait.count())) {
      throw Error{ErrorKind::unreachable, fmt::format("{} keeps answering {}", host_, response.status),
                  Hint{response.status == 429 ? "its rate limit is reached; log in, use a mirror, or try again later"
                                              : "try again later"}};
    }
    sleep_for(std::max<Duration>(wait, std::chrono::seconds{asked}), request.stop);
  }
}

HttpResponse RegistryConnection::send_here(HttpRequest request, const std::string& authorization) {
  if (!authorization.empty()) request.headers.emplace_back("Authorization", authorization);
  if (!request.url.starts_with('/')) return send_retrying(request);
  std::unique_lock lock{mutex_};
  if (silence_) throw Error{*silence_};
  const std::vector<std::string> schemes = schemes_;
  lock.unlock();

  const std::string rest = origin().substr(origin().find("://")) + prefix_ + request.url;
  std::optional<Error> failure;
  for (const std::string& scheme : schemes) {
    request.url = scheme + rest;
    try {
      HttpResponse response = send_retrying(request);
      if (response.status == 400 && scheme != schemes.back()) continue;
      lock.lock();
      schemes_ = {scheme};
      answered_ = true;
      return response;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::unreachable || !error.hint().empty()) throw;
      failure = Error{error.kind(), error.what(),
                      Hint{"check the network and the proxy; a private CA or plain HTTP needs a [[registry]] table"}};
    }
  }
  lock.lock();
  if (!answered_) silence_ = failure;
  throw Error{*failure};
}

const std::optional<Credentials>& RegistryConnection::credentials() {
  return credentials_.get({}, [&] {
    return settings_.login ? settings_.login(host_)
                           : find_credentials(host_, settings_.docker_config, settings_.auth_files);
  });
}

RegistryConnection::Token RegistryConnection::fetch_token(const std::string& challenge, const std::string& scopes,
                                                          const HttpRequest& cause) {
  const std::string realm = parameter(challenge, "realm");
  const std::optional<Credentials>& login = credentials();
  if (login && Url::parse(realm).scheme != "https" && origin().starts_with("https")) {
    throw Error{ErrorKind::denied, fmt::format("{} asks for its credentials at {}, without TLS", host_, realm),
                Hint{"they were not sent; give its token service an https address"}};
  }
  std::string query = "service=" + url_encode(parameter(challenge, "service"));
  HttpRequest request{.url = realm, .body_limit = mib(1), .stop = cause.stop};
  if (cause.timeout) request.timeout = std::min(cause.timeout, request.timeout);
  if (login && login->identity_token) {
    request.method = "POST";
    request.body = fmt::format("{}&scope={}&client_id=headroom&grant_type=refresh_token&refresh_token={}", query,
                               url_encode(scopes), url_encode(login->secret));
  } else {
    for (const std::string_view scope : split(scopes, ' ')) query += "&scope=" + url_encode(scope, ":/,");
    request.url += (realm.find('?') == kNone ? "?" : "&") + query;
    if (login) request.headers.emplace_back("Authorization", login->basic());
  }
  const HttpResponse response = send_retrying(request);
  if (!response.ok()) {
    throw Error{ErrorKind::denied, fmt::format("the token service of {} answered {}", host_, response.status),
                Hint{"run docker login " + host_}};
  }
  const Json answer = Json::parse(response.body, "the token from " + host_);
  const std::string token = answer["token"].string();
  const double lifetime = std::clamp(answer["expires_in"].number(), 60.0, 3600.0);
  return {"Bearer " + (token.empty() ? answer["access_token"].string() : token),
          std::chrono::steady_clock::now() + std::chrono::seconds{static_cast<int>(lifetime)} - 10s};
}

std::string RegistryConnection::authorization(const HttpRequest& request, const std::string& scopes,
                                              const std::string& refused) {
  std::unique_lock lock{mutex_};
  const std::string challenge = challenge_;
  TokenSlot& slot = tokens_[scopes];
  lock.unlock();
  if (challenge.empty()) return {};
  if (!to_lower(challenge).starts_with("bearer")) return credentials() ? credentials()->basic() : "";
  const std::scoped_lock one_fetch{slot.mutex};
  if (slot.token.header == refused || std::chrono::steady_clock::now() >= slot.token.expires) {
    slot.token = fetch_token(challenge, scopes, request);
  }
  return slot.token.header;
}

HttpResponse RegistryConnection::send_elsewhere(const HttpRequest& request, const std::string& scopes) {
  HttpResponse response = send_retrying(request);
  const std::string challenge = response.header("www-authenticate");
  if (response.status != 401 || request.upload || !to_lower(challenge).starts_with("bearer")) return response;
  const std::string address = Url::parse(request.url).origin();
  RegistryConnection& other = *others_.get(address, [&] {
    auto connection = std::make_unique<RegistryConnection>(address, settings_);
    connection->challenge_ = challenge;
    // A mirror must not fetch with its login for one registry what another has told it to.
    if (settings_.login) connection->credentials_.get({}, [] { return std::optional<Credentials>{}; });
    return connection;
  });
  const std::string own_scopes = parameter(challenge, "scope");
  HttpRequest authorized = request;
  authorized.headers.emplace_back("Authorization",
                                  other.authorization(request, own_scopes.empty() ? scopes : own_scopes, "none"));
  return send_retrying(authorized);
}

HttpResponse RegistryConnection::send_authorized(const HttpRequest& request, const std::string& scopes) {
  if (!request.url.starts_with('/') && Url::parse(request.url).origin() != origin())
    return send_elsewhere(request, scopes);
  const std::string first = authorization(request, scopes, {});
  HttpResponse response = send_here(request, first);
  if (response.status != 401 || request.upload) return response;
  {
    const std::scoped_lock lock{mutex_};
    challenge_ = response.header("www-authenticate");
  }
  const std::string second = authorization(request, scopes, first);
  return second.empty() || second == first ? response : send_here(request, second);
}

HttpResponse RegistryConnection::exchange(HttpRequest request, const std::string& scopes) {
  for (int hops = 0; hops <= kMostRedirects; ++hops) {
    HttpResponse response = send_authorized(request, scopes);
    if (const std::string location = response.header("location"); !location.empty()) {
      response.headers["location"] =
          resolve(request.url.starts_with('/') ? origin() + prefix_ + request.url : request.url, location);
    }
    if (!is_redirect(response) || request.upload) return response;
    request.url = response.header("location");
  }
  throw Error{ErrorKind::unreachable, fmt::format("{} redirects more than {} times", host_, kMostRedirects),
              Hint{"check the proxy in front of it"}};
}

}  // namespace headroom
