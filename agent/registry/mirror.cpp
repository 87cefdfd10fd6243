#include "agent/registry/mirror.h"

#include <fmt/core.h>

#include <algorithm>

#include "agent/registry/responses.h"
#include "agent/registry/traffic.h"
#include "base/log.h"
#include "base/text.h"
#include "oci/registry.h"

namespace headroom::registry {
namespace {

using namespace std::chrono_literals;

/// How long a request that the cache could answer waits for the upstream.
constexpr Duration kPatience = 5s;
/// A range up to this size does not start the download of its whole blob. `plan` samples layers with such ranges.
constexpr Bytes kRelayedRange = mib(16);

bool is_denial(int status) { return status == 401 || status == 403; }

/// Some registries, and addresses that were signed for a GET, refuse a HEAD of what they would send.
bool may_allow_get(int status_of_head) { return is_denial(status_of_head) || status_of_head == 405; }

/// The mirror works on without a cache that it cannot write.
void keep(const Call& call, const StoredManifest& manifest, std::string_view tag) {
  try {
    call.cache.put_manifest(call.repository, manifest, tag, Completeness::partial);
  } catch (const Error& error) {
    log::warning("not keeping a manifest of {}: {}", call.repository, error.what());
  }
}

/// A damaged blob is fetched again.
std::optional<http::Response> sound_blob(const Call& call) {
  return call.cache.is_known_damaged(*call.digest) ? std::nullopt : cached_blob(call, true);
}

std::string query_of(const http::Request& request) {
  std::string query;
  for (const auto& [name, value] : request.query) {
    if (name != "ns") query += fmt::format("{}{}={}", query.empty() ? '?' : '&', url_encode(name), url_encode(value));
  }
  return query;
}

/// The upstream's link to the next page, turned into one that leads here.
std::optional<std::string> next_page(const http::Request& request, const std::string& link) {
  const std::size_t start = link.find('?');
  const std::size_t end = link.find('>');
  if (end == std::string::npos || start > end) return std::nullopt;
  const std::optional<std::string> upstream = request.parameter("ns");
  return fmt::format("<{}{}{}>; rel=\"next\"", request.path, link.substr(start, end - start),
                     upstream ? "&ns=" + url_encode(*upstream) : "");
}

}  // namespace

std::string Mirror::name_in_cache(std::string_view repository) const {
  const bool official = config_.registry == "docker.io" && repository.find('/') == std::string_view::npos;
  return fmt::format("{}/{}{}", config_.prefix, official ? "library/" : "", repository);
}

http::Answer Mirror::answer(Endpoint endpoint, const Call& call) {
  try {
    if (endpoint == Endpoint::manifest) return manifest(call);
    if (endpoint == Endpoint::blob) return blob(call);
    if (endpoint == Endpoint::tags) return listing(call, "tags/list", list_tags);
    return listing(call, "referrers/" + call.object, list_referrers);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::denied) throw;
    return refusal(403, "DENIED", error.what());
  }
}

void Mirror::tidy() {
  // Whoever has the lock may be waiting for a collection to end.
  if (const std::unique_lock lock{downloads_mutex_, std::try_to_lock}) forget_ended();
}

void Mirror::forget_ended() {
  std::erase_if(downloads_, [](const auto& entry) { return entry.second->ended(); });
}

HttpResponse Mirror::ask(const Call& call, HttpRequest request) {
  return upstream_.ask(name_upstream(call), std::move(request));
}

http::Response Mirror::refused(int status, http::Response unknown) const {
  if (status == 404) return unknown;
  const std::string message = fmt::format("{} answered the mirror with {}", config_.registry, status);
  return is_denial(status) ? refusal(403, "DENIED", message) : refusal(502, "UNKNOWN", message);
}

http::Response Mirror::manifest(const Call& call) {
  std::optional<StoredManifest> cached = sound_manifest(call, call.object);
  if (cached && (call.digest || upstream_.is_down())) return manifest_response(std::move(*cached));
  try {
    Fetched fetched = call.digest ? manifest_by_digest(call, *call.digest) : current_manifest(call, cached);
    if (auto* const found = std::get_if<StoredManifest>(&fetched)) {
      if (cached && cached->digest == found->digest) return manifest_response(std::move(*found));
      return manifest_response(std::move(*found)).with(kCacheHeader, "MISS");
    }
    const int status = std::get<int>(fetched);
    if (cached && status == 404) call.cache.remove_tag(call.repository, call.object);
    if (cached && status != 404 && !is_denial(status)) return manifest_response(std::move(*cached));
    return refused(status, unknown_manifest(call.repository, call.object));
  } catch (const Error& error) {
    if (!cached || error.kind() != ErrorKind::unreachable) throw;
    return manifest_response(std::move(*cached));
  }
}

Mirror::Fetched Mirror::current_manifest(const Call& call, const std::optional<StoredManifest>& cached) {
  HttpRequest request = manifest_request("HEAD", call.object);  // Pull quotas do not count a HEAD.
  if (cached) request.timeout = kPatience;
  const HttpResponse head = ask(call, std::move(request));
  if (!head.ok() && !may_allow_get(head.status)) return head.status;
  const std::optional<Digest> digest = Digest::parse(head.header("docker-content-digest"));
  if (cached && digest == cached->digest) return *cached;
  Fetched fetched = digest ? manifest_by_digest(call, *digest) : fetch_manifest(call, std::nullopt);
  if (const auto* found = std::get_if<StoredManifest>(&fetched)) keep(call, *found, call.object);
  return fetched;
}

Mirror::Fetched Mirror::manifest_by_digest(const Call& call, const Digest& digest) {
  const std::scoped_lock lock{manifest_locks_[std::hash<std::string>{}(digest.string()) % manifest_locks_.size()]};
  if (std::optional<StoredManifest> cached = sound_manifest(call, digest.string())) return *cached;
  Fetched fetched = fetch_manifest(call, digest);
  if (const auto* found = std::get_if<StoredManifest>(&fetched)) keep(call, *found, {});
  return fetched;
}

Mirror::Fetched Mirror::fetch_manifest(const Call& call, const std::optional<Digest>& digest) {
  HttpResponse response = ask(call, manifest_request("GET", digest ? digest->string() : call.object));
  if (!response.ok()) return response.status;
  try {
    if (digest && !digest->matches(response.body)) throw Error{ErrorKind::corrupt, "it does not hash to its digest"};
    return StoredManifest{digest.value_or(Digest::of(response.body)),
                          media_type_of(response.body, response.header("content-type")), std::move(response.body)};
  } catch (const Error& error) {
    throw Error{ErrorKind::unreachable,
                fmt::format("{} sent an unusable manifest: {}", config_.registry, error.what())};
  }
}

http::Response Mirror::blob(const Call& call) {
  std::optional<http::Response> ready = sound_blob(call);
  if (!ready && borrow_blob(call)) ready = sound_blob(call);
  if (!ready) ready = relay_range(call);
  if (ready) return std::move(*ready);
  if (call.request.method == "GET") return join_download(call);

  HttpResponse head = ask(call, {.method = "HEAD", .url = "blobs/" + call.object});
  if (may_allow_get(head.status)) {
    const auto hang_up = [](const HttpResponse& /*head*/, std::string_view /*data*/) { return false; };
    head = ask(call, {.url = "blobs/" + call.object, .body_limit = mib(1), .on_data = hang_up});
  }
  if (!head.ok()) return refused(head.status, unknown_blob(call.repository, *call.digest));
  const std::optional<std::uint64_t> length = parse_unsigned(head.header("content-length"));
  return blob_response(call.request, *call.digest, {length ? std::optional{Bytes{*length}} : std::nullopt});
}

/// Images share their base's layers, so another of the upstream's repositories may have brought the blob already.
bool Mirror::borrow_blob(const Call& call) const {
  return std::ranges::any_of(call.cache.repositories(), [&](const std::string& other) {
    return is_under(other, config_.prefix) && call.cache.mount_blob(call.repository, *call.digest, other);
  });
}

/// Nothing unless the request is for a small range and the upstream serves ranges.
std::optional<http::Response> Mirror::relay_range(const Call& call) {
  const std::optional<Bytes> length = http::range_length(call.request);
  if (!length || *length > kRelayedRange) return std::nullopt;
  std::string part;
  const auto gather = [&](const HttpResponse& head, std::string_view data) {
    part += data;
    return head.status == 206 && part.size() <= length->count;
  };
  const HttpResponse response = ask(call, {.url = "blobs/" + call.object,
                                           .headers = {{"Range", call.request.header("range")}},
                                           .body_limit = mib(1),
                                           .on_data = gather});
  if ((response.status != 206 && response.status != 416) || part.size() > length->count) return std::nullopt;
  return http::Response{response.status,
                        {{"Content-Type", "application/octet-stream"},
                         {"Content-Range", response.header("content-range")},
                         {"Docker-Content-Digest", call.object},
                         {kCacheHeader, "MISS"}},
                        std::move(part)};
}

http::Response Mirror::join_download(const Call& call) {
  const std::string key = fmt::format("{}@{}", call.repository, call.object);
  std::unique_lock lock{downloads_mutex_};
  forget_ended();
  if (!downloads_.contains(key)) {
    // One may have ended since the cache was asked.
    if (std::optional<http::Response> cached = sound_blob(call)) return std::move(*cached);
    if (downloads_.size() >= kMostDownloads) {
      return refusal(429, "TOOMANYREQUESTS", fmt::format("the mirror is fetching {} blobs already", kMostDownloads));
    }
    downloads_[key] = std::make_shared<Download>(upstream_, name_upstream(call), *call.digest,
                                                 call.cache.begin_upload(call.repository));
  }
  const std::shared_ptr<Download> download = downloads_.at(key);
  lock.unlock();
  const Download::Head head = download->head();
  if (head.status != 200) return refused(head.status, unknown_blob(call.repository, *call.digest));
  return blob_response(call.request, *call.digest, {head.size, std::bind_front(&Download::read, download)})
      .with(kCacheHeader, "MISS");
}

http::Answer Mirror::listing(const Call& call, const std::string& path, http::Answer (*from_cache)(const Call&)) {
  if (upstream_.is_down()) return from_cache(call);
  try {
    HttpResponse listed = ask(call, {.url = path + query_of(call.request), .body_limit = mib(16)});
    if (!listed.ok()) {
      return refused(listed.status, refusal(404, "NAME_UNKNOWN", config_.registry + " has no such list"));
    }
    const std::string_view type = call.digest ? media_type::kOciIndex : "application/json";
    http::Response response{200, {{"Content-Type", std::string{type}}}, std::move(listed.body)};
    const std::string filters = listed.header("oci-filters-applied");
    if (!filters.empty()) response.headers.emplace_back("OCI-Filters-Applied", filters);
    if (std::optional<std::string> next = next_page(call.request, listed.header("link"))) {
      response.headers.emplace_back("Link", std::move(*next));
    }
    return response;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::unreachable) throw;
    return from_cache(call);
  }
}

}  // namespace headroom::registry
