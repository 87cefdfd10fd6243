#include "agent/http_service.h"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

#include "agent/views.h"
#include "base/log.h"
#include "core/jobs/cache_grant.h"
#include "os/networks.h"

namespace headroom {
namespace {

std::string read_pem(const Path& file, std::string_view key) {
  if (std::optional<std::string> text = read_file(file, mib(1))) return std::move(*text);
  throw Error{ErrorKind::usage, fmt::format("http.{}: {} does not exist", key, file.native()),
              Hint{"correct the path in the configuration"}};
}

std::optional<http::TlsIdentity> identity_of(const HttpConfig& config) {
  if (!config.tls_certificate) return std::nullopt;
  return {{read_pem(*config.tls_certificate, "tls_certificate"), read_pem(*config.tls_key, "tls_key")}};
}

/// With the usual 1,024, clients at the limit would leave none for a prune.
void allow_many_descriptors() {
  constexpr rlim_t kWanted = 16384;
  rlimit limit{};
  if (::getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= kWanted) return;
  limit.rlim_cur = std::min(kWanted, limit.rlim_max);
  ::setrlimit(RLIMIT_NOFILE, &limit);
}

/// Docker asks its mirror for Docker Hub's images by their bare names, and pods have one port for everything.
std::optional<std::string> upstream_for_pod(const http::Request& request, const HttpConfig& config) {
  const std::optional<registry::Route> route = registry::Route::parse(request.path);
  if (!route || !route->has_repository() || is_build_cache(route->repository)) return std::nullopt;
  const auto has_prefix = [&](const MirrorConfig& mirror) { return is_under(route->repository, mirror.prefix); };
  return std::ranges::any_of(config.mirrors, has_prefix) ? std::nullopt : std::optional<std::string>{"docker.io"};
}

}  // namespace

HttpService::HttpService(const HttpConfig& config, Cache& cache, Monitor& monitor, const Path& state_folder)
    : config_{config},
      monitor_{monitor},
      job_logins_{config.builds ? state_folder : Path{}},
      registry_{config, cache, monitor.traffic(), job_logins_} {
  allow_many_descriptors();
  const std::optional<http::TlsIdentity> tls = identity_of(config);
  servers_.emplace_back(config.listen, tls, std::bind_front(&HttpService::answer, this));
  for (const MirrorConfig& mirror : config.mirrors) {
    if (!mirror.listen) continue;
    servers_.emplace_back(*mirror.listen, tls, [this, upstream = mirror.registry](const http::Request& request) {
      return registry_.answer(request, {upstream});
    });
  }
  if (config.builds && config.listen.is_loopback() && !config.bridge.value_or("").empty()) {
    bridge_.emplace(*config.bridge, address().port,
                    [this](const http::Request& request) { return registry_.answer(request, {.on_bridge = true}); });
  }
  if (!config.metrics_listen) return;
  servers_.emplace_back(*config.metrics_listen, std::nullopt,
                        [this](const http::Request& request) { return answer_view(request, monitor_, false); });
}

void HttpService::rehearse(HttpConfig config, Cache& cache) {
  config.listen = {.port = 0};
  config.metrics_listen.reset();
  config.bridge.reset();
  for (MirrorConfig& mirror : config.mirrors) mirror.listen.reset();
  Monitor unseen;
  const HttpService trial{config, cache, unseen};
}

void HttpService::announce() const {
  const std::string_view scheme = config_.tls_certificate ? "https" : "http";
  auto server = servers_.begin();
  log::info("serving the registry at {}://{}", scheme, server++->address().string());
  for (const MirrorConfig& mirror : config_.mirrors) {
    if (mirror.listen) log::info("mirroring {} at {}://{}", mirror.registry, scheme, server++->address().string());
  }
  if (config_.metrics_listen) log::info("serving metrics at http://{}", server->address().string());
}

std::optional<ListenAddress> HttpService::address_for_containers() {
  if (address().is_loopback()) return bridge_ ? bridge_->open() : std::nullopt;
  if (!address().is_wildcard()) return address();
  const std::optional<std::string> ip = address_of_interface(config_.bridge.value_or(""));
  return ip ? std::optional{ListenAddress{*ip, address().port}} : std::nullopt;
}

void HttpService::serve_pods(const ListenAddress& address, std::function<bool(const sockaddr& peer)> admits,
                             http::Handler grant) {
  const auto answer_pod = [this, grant = std::move(grant)](const http::Request& request) {
    if (request.path == kPodGrantPath && request.method == "POST") return grant(request);
    return registry_.answer(request, {upstream_for_pod(request, config_), true});
  };
  const http::Server& server = servers_.emplace_back(address, std::nullopt, answer_pod, std::move(admits));
  log::info("serving this node's pods at http://{}", server.address().string());
}

void HttpService::tick() {
  registry_.tidy();
  if (bridge_) bridge_->tick();
}

http::Answer HttpService::answer(const http::Request& request) {
  if (request.path == "/v2" || request.path.starts_with("/v2/")) return registry_.answer(request);
  if (!is_own_host(request.header("host"), config_)) {
    return http::plain_text(403, "the Host header does not name this server; if it should, add the name to http.hosts");
  }
  if (request.path != "/healthz" && !registry_.may_read(request)) {
    return http::plain_text(401, "this needs the name and password of an [[http.user]]")
        .with("WWW-Authenticate", "Basic realm=\"headroom\"");
  }
  return answer_view(request, monitor_, true);
}

}  // namespace headroom
