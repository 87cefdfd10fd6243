#include "agent/registry/registry.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/registry/responses.h"
#include "base/log.h"
#include "base/text.h"
#include "oci/reference.h"

namespace headroom::registry {
namespace {

constexpr std::size_t kMostFailedScopes = 4096;

http::Answer ping(const Call& /*call*/) { return json_response(Json::object({})); }

struct Method {
  Endpoint endpoint;
  std::string_view name;  ///< GET stands for HEAD too.
  http::Answer (*run)(const Call&);
};

constexpr std::array kMethods{
    Method{Endpoint::ping, "GET", ping},
    Method{Endpoint::catalog, "GET", list_repositories},
    Method{Endpoint::blob, "GET", get_blob},
    Method{Endpoint::blob, "DELETE", delete_blob},
    Method{Endpoint::new_upload, "POST", begin_upload},
    Method{Endpoint::upload, "GET", get_upload},
    Method{Endpoint::upload, "PATCH", continue_upload},
    Method{Endpoint::upload, "PUT", continue_upload},
    Method{Endpoint::upload, "DELETE", cancel_upload},
    Method{Endpoint::manifest, "GET", get_manifest},
    Method{Endpoint::manifest, "PUT", put_manifest},
    Method{Endpoint::manifest, "DELETE", delete_manifest},
    Method{Endpoint::tags, "GET", list_tags},
    Method{Endpoint::referrers, "GET", list_referrers},
};

bool writes(const http::Request& request, const Route& route) {
  return !request.is_read() || route.endpoint == Endpoint::upload;
}

http::Response wrong_method(const http::Request& request, Endpoint endpoint) {
  std::vector<std::string> allowed;
  for (const Method& method : kMethods) {
    if (method.endpoint == endpoint) allowed.emplace_back(method.name == "GET" ? "GET, HEAD" : method.name);
  }
  return refusal(405, "UNSUPPORTED", fmt::format("{} is not allowed here", request.method))
      .with("Allow", allowed.empty() ? "GET" : join(allowed, ", "));
}

http::Response invalid_name(std::string_view name) {
  return refusal(400, "NAME_INVALID",
                 fmt::format("\"{}\" is no repository's name: use up to 255 lower-case letters and digits, joined by "
                             ". _ - or /",
                             name));
}

http::Response not_on_bridge() {
  return refusal(403, "DENIED", "containers are served only build caches, and mirrors that have no login of their own");
}

std::optional<http::Response> refuse_object(const http::Request& request, const Route& route) {
  const bool is_manifest = route.endpoint == Endpoint::manifest;
  const bool names_digest = route.endpoint == Endpoint::blob || route.endpoint == Endpoint::referrers ||
                            (is_manifest && route.object.find(':') != std::string::npos);
  if (names_digest && !Digest::parse(route.object)) return invalid_digest(route.object);
  if (names_digest || !is_manifest || is_tag(route.object)) return std::nullopt;
  if (request.method != "PUT") return unknown_manifest(route.repository, route.object);
  return refusal(400, "MANIFEST_INVALID", "a tag has 1 to 128 letters, digits, dots, dashes and underscores");
}

/// The registry that the client takes this one for, unless that is this one.
std::optional<std::string> namespace_of(const http::Request& request) {
  const std::string named = to_lower(request.parameter("ns").value_or(""));
  return named.empty() || named == to_lower(request.header("host")) ? std::nullopt : std::optional{named};
}

/// A builder asks for a layer only after a manifest has promised it.
bool can_fail_a_build(const http::Request& request, const http::Response& response) {
  if (response.status != 404) return response.status >= 500 || response.status == 429;
  const std::optional<Route> route = Route::parse(request.path);
  return request.method == "GET" && route && route->endpoint == Endpoint::blob;
}

template <typename Action>
auto or_failure(const http::Request& request, Action action) -> decltype(action()) {
  try {
    return action();
  } catch (const Error& error) {
    return failure(request, error);
  }
}

}  // namespace

Registry::Registry(const HttpConfig& config, Cache& cache, Traffic& traffic, const JobLogins& jobs)
    : cache_{cache}, traffic_{traffic}, access_{config, jobs} {
  for (const MirrorConfig& mirror : config.mirrors) mirrors_.emplace_back(mirror);
}

http::Answer Registry::answer(const http::Request& request, const Port& port) {
  const std::optional<std::string> named = namespace_of(request);
  http::Answer answer = or_failure(request, [&] { return dispatch(request, port); });
  if (auto* const response = std::get_if<http::Response>(&answer)) {
    response->headers.emplace_back("Docker-Distribution-API-Version", "registry/2.0");
    if (named && response->status < 300) response->headers.emplace_back("OCI-Namespace", *named);
  }
  return watched(request, std::move(answer));
}

http::Answer Registry::dispatch(const http::Request& request, const Port& port) {
  const std::optional<Route> route = Route::parse(request.path);
  if (!route) return refusal(404, "UNSUPPORTED", "the distribution API has no such path");
  if (route->endpoint == Endpoint::token && request.is_read()) return issue_token(request, port);
  const auto* const method = std::ranges::find_if(kMethods, [&](const Method& known) {
    return known.endpoint == route->endpoint && known.name == (request.is_read() ? "GET" : request.method);
  });
  if (method == kMethods.end()) return wrong_method(request, route->endpoint);
  if (route->has_repository() && !is_repository_name(route->repository)) return invalid_name(route->repository);

  if (port.on_bridge && route->endpoint == Endpoint::catalog) return not_on_bridge();
  // Asked to log in by a mirror, Docker sends its login for Docker Hub, and passes the mirror over if that is refused.
  const bool is_open = port.upstream && access_.lets_anyone_pull() && !writes(request, *route);
  std::optional<http::Response> refused;
  if (!is_open) refused = access_.refuse(request, *route, writes(request, *route));
  if (!refused) refused = refuse_object(request, *route);
  if (refused) return std::move(*refused);
  if (!route->has_repository()) return method->run({cache_, request});
  traffic_.moved = true;
  http::Answer answer = serve(request, *route, port, method->run);
  count(request, *route, answer);
  return answer;
}

http::Response Registry::issue_token(const http::Request& request, const Port& port) {
  http::Response response = access_.issue_token(request);
  if (response.status == 401 && port.upstream && !warned_of_bypass_.exchange(true)) {
    log::warning(
        "the mirror of {0} has refused a login; Docker sends it the login for {0}, and then pulls without the mirror",
        *port.upstream);
  }
  return response;
}

/// A HEAD for a blob is no lookup: pushing clients send one to learn what they need not send.
void Registry::count(const http::Request& request, const Route& route, const http::Answer& answer) {
  const auto* const response = std::get_if<http::Response>(&answer);
  const bool fetched = response != nullptr && std::ranges::any_of(response->headers, [](const auto& header) {
                         return header.first == kCacheHeader;
                       });
  if (fetched || (!request.is_read() && route.endpoint == Endpoint::manifest)) traffic_.stored = true;
  const bool is_lookup = route.endpoint == Endpoint::manifest
                             ? request.is_read()
                             : route.endpoint == Endpoint::blob && request.method == "GET";
  if (response == nullptr || !is_lookup || (response->status >= 300 && response->status != 404)) return;
  Traffic::Lookups& lookups = route.endpoint == Endpoint::manifest ? traffic_.manifests : traffic_.blobs;
  ++(fetched || response->status == 404 ? lookups.misses : lookups.hits);
}

http::Answer Registry::serve(const http::Request& request, const Route& route, const Port& port,
                             http::Answer (*run)(const Call&)) {
  const std::optional<std::string> named = namespace_of(request);
  const std::optional<std::string>& upstream = named ? named : port.upstream;
  Call call{cache_, request, route.repository, route.object, Digest::parse(route.object)};
  const auto mirror = std::ranges::find_if(mirrors_, [&](const Mirror& one) {
    return upstream ? one.config().registry == *upstream : is_under(route.repository, one.config().prefix);
  });
  if (mirror == mirrors_.end()) {
    if (is_build_cache(route.repository)) call.scopes = access_.scopes_of(request);
    if (port.on_bridge && !upstream && !call.scopes) return not_on_bridge();
    // What a job pushed here must never pass for another registry's image of that name.
    return upstream ? refusal(404, "NAME_UNKNOWN", fmt::format("{} is not mirrored here", *upstream)) : run(call);
  }
  const MirrorConfig& config = mirror->config();
  if (port.on_bridge && !config.user.empty()) return not_on_bridge();
  if (writes(request, route)) {
    return refusal(403, "DENIED", fmt::format("{} mirrors {}, and is read-only", route.repository, config.registry));
  }
  if (!upstream) call.repository.erase(0, config.prefix.size() + 1);
  call.repository = mirror->name_in_cache(call.repository);
  if (!is_repository_name(call.repository)) return invalid_name(call.repository);
  return mirror->answer(route.endpoint, call);
}

/// Reports the progress of bodies and the failures, and words the errors of a receiver as the API does.
http::Answer Registry::watched(const http::Request& request, http::Answer answer) {
  const std::optional<CacheScopes> job = access_.scopes_of(request);
  const auto noted = [this, &request, job](http::Response response) {
    if (can_fail_a_build(request, response)) note_failure(job);
    return response;
  };
  if (auto* const receiver = std::get_if<http::Receiver>(&answer)) {
    receiver->take = [this, &request, noted, take = std::move(receiver->take)](std::string_view data) {
      traffic_.moved = true;
      std::optional<http::Response> early = or_failure(request, [&] { return take(data); });
      return early ? std::optional{noted(std::move(*early))} : std::nullopt;
    };
    receiver->finish = [this, &request, noted, finish = std::move(receiver->finish)] {
      http::Response response = or_failure(request, finish);
      traffic_.moved = true;  // Only now does the blob wait for deduplication, and its sync may have taken long.
      return noted(std::move(response));
    };
    return answer;
  }
  http::Response response = noted(std::get<http::Response>(std::move(answer)));
  if (std::optional<http::Stream>& stream = response.stream) {
    stream->read = [this, job, read = std::move(stream->read)](std::uint64_t offset, std::span<char> buffer) {
      traffic_.moved = true;
      try {
        const std::size_t filled = read(offset, buffer);
        traffic_.served_bytes += filled;
        return filled;
      } catch (const Error&) {
        note_failure(job);
        throw;
      }
    };
  }
  return response;
}

void Registry::note_failure(const std::optional<CacheScopes>& job) {
  if (!job) return;
  const std::scoped_lock lock{failures_mutex_};
  if (last_failures_.size() >= kMostFailedScopes) last_failures_.clear();
  last_failures_[job->own] = wall_time();
}

TimePoint Registry::last_failure_in(const std::string& scope) const {
  const std::scoped_lock lock{failures_mutex_};
  return last_failures_.contains(scope) ? last_failures_.at(scope) : TimePoint{};
}

void Registry::tidy() {
  for (Mirror& mirror : mirrors_) mirror.tidy();
}

void Registry::stop() {
  for (Mirror& mirror : mirrors_) mirror.stop();
}

}  // namespace headroom::registry
