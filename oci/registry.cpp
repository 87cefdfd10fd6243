#include "oci/registry.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/log.h"

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr auto kLongestCopy = 2h;
constexpr int kMostPagesOfTags = 10;

std::string pull_scope(const Reference& repository) { return fmt::format("repository:{}:pull", repository.repository); }

std::string path_in(const Reference& repository, std::string_view rest) {
  return fmt::format("/v2/{}/{}", repository.repository, rest);
}

Error refusal(const HttpResponse& response, std::string_view action, const Reference& repository) {
  std::string detail;
  try {
    const std::vector<Json> errors = Json::parse(response.body, "the answer")["errors"].elements();
    if (!errors.empty()) detail = fmt::format(" ({})", errors.front()["message"].string().substr(0, 200));
  } catch (const Error&) {
    detail.clear();  // Proxies answer in HTML.
  }
  const bool denied = response.status == 401 || response.status == 403;
  return Error{
      denied ? ErrorKind::denied : ErrorKind::failed,
      fmt::format("cannot {} {}: the registry answered {}{}", action, repository.name(), response.status, detail),
      Hint{denied ? "check the name, and run docker login " + repository.registry : "see the registry's log"}};
}

void verify(const Digest& digest, std::string_view content, const Reference& repository) {
  if (digest.matches(content)) return;
  throw Error{ErrorKind::corrupt, fmt::format("{} does not hash to its digest", repository.at(digest).string()),
              Hint{"push the image again, or check the mirror or proxy in front of the registry"}};
}

bool send_all(const Fd& socket, std::string_view data) {
  while (!data.empty()) {
    const ssize_t sent = ::send(socket.get(), data.data(), data.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return false;
    data.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return true;
}

}  // namespace

HttpRequest manifest_request(const char* method, const std::string& version) {
  using namespace media_type;
  return {.method = method,
          .url = "manifests/" + version,
          .headers = {{"Accept", fmt::format("{}, {}, {}, {}", kOciIndex, kOciManifest, kDockerList, kDockerManifest)}},
          .body_limit = kManifestLimit};
}

RegistryConnection& RegistryClient::server(const std::string& address) {
  return *servers_.get(address, [&] { return std::make_unique<RegistryConnection>(address, settings_); });
}

HttpResponse RegistryClient::read(const Reference& repository, HttpRequest request) {
  request.url = path_in(repository, request.url);
  bool consumed = false;  // What a consumer has taken cannot be given to it a second time.
  if (request.on_data) {
    request.on_data = [&consumed, consumer = request.on_data](const HttpResponse& head, std::string_view data) {
      consumed = true;
      return consumer(head, data);
    };
  }
  for (const std::string& mirror : settings_.of(repository.registry).mirrors) {
    HttpRequest mirrored = request;
    mirrored.url += "?ns=" + url_encode(repository.registry);
    try {
      HttpResponse response = server(mirror).exchange(mirrored, pull_scope(repository));
      if (response.ok()) return response;
    } catch (const Error& error) {
      if (consumed) throw;
      log::debug("passing over a mirror: {}", error.what());
    }
  }
  HttpResponse response = server(repository.registry).exchange(request, pull_scope(repository));
  if (response.ok() || response.status == 404 || (response.status == 405 && request.method == "HEAD")) return response;
  throw refusal(response, "read", repository);
}

HttpResponse RegistryClient::read_blob(const Reference& repository, const Digest& blob, HttpRequest request) {
  request.url = "blobs/" + blob.string();
  HttpResponse response = read(repository, std::move(request));
  if (response.ok()) return response;
  throw Error{ErrorKind::failed, fmt::format("{} lacks the blob {}", repository.name(), blob.string()),
              Hint{"push the image again"}};
}

std::optional<Digest> RegistryClient::resolve(const Reference& reference) {
  if (reference.digest) return reference.digest;
  const HttpResponse response = read(reference, manifest_request("HEAD", reference.version()));
  if (response.status == 404) return std::nullopt;
  if (std::optional<Digest> digest = Digest::parse(response.header("docker-content-digest"))) return digest;
  const std::optional<std::string> text = manifest(reference);
  return text ? std::optional{Digest::of(*text)} : std::nullopt;
}

std::optional<std::string> RegistryClient::manifest(const Reference& reference) {
  HttpResponse response = read(reference, manifest_request("GET", reference.version()));
  if (!response.ok()) return std::nullopt;
  // A signed schema 1 manifest does not hash to its digest; the parser refuses it in better words.
  const bool retired = response.header("content-type").find("manifest.v1+prettyjws") != std::string::npos;
  if (retired) Manifest::parse(response.body, reference.string());
  if (reference.digest) verify(*reference.digest, response.body, reference);
  return std::move(response.body);
}

std::vector<std::string> RegistryClient::tags(const Reference& repository) {
  std::vector<std::string> all;
  for (int page = 0; page < kMostPagesOfTags; ++page) {
    const std::string url =
        path_in(repository, "tags/list?n=1000" + (all.empty() ? "" : "&last=" + url_encode(all.back())));
    const HttpResponse response =
        server(repository.registry)
            .exchange({.url = url, .timeout = 5s, .body_limit = mib(16)}, pull_scope(repository));
    if (!response.ok()) break;
    std::ranges::copy_if(Json::parse(response.body, "the tags of " + repository.name())["tags"].strings(),
                         std::back_inserter(all), is_tag);
    if (response.header("link").empty()) break;
  }
  return all;
}

std::string RegistryClient::blob(const Reference& repository, const Descriptor& blob) {
  std::string content = read_blob(repository, blob.digest, {.body_limit = mib(16)}).body;
  verify(blob.digest, content, repository);
  return content;
}

std::optional<std::string> RegistryClient::range(const Reference& repository, const Digest& blob, std::uint64_t offset,
                                                 Bytes length) {
  std::string content;
  const auto in_place = [&](const HttpResponse& head) {
    if (head.status != 206) return offset == 0;
    return head.header("content-range").starts_with(fmt::format("bytes {}-", offset));
  };
  // A range is read to its end, so that the connection can be used again.
  const Consumer keep = [&](const HttpResponse& head, std::string_view data) {
    if (in_place(head)) content += data;
    return in_place(head) && content.size() < length.count + (head.status == 206 ? 1 : 0);
  };
  const std::string wanted = fmt::format("bytes={}-{}", offset, offset + length.count - 1);
  const HttpResponse response = read_blob(repository, blob, {.headers = {{"Range", wanted}}, .on_data = keep});
  return in_place(response) ? std::optional{content.substr(0, length.count)} : std::nullopt;
}

std::optional<double> RegistryClient::measure_rate(const Reference& repository, const Digest& blob, Bytes length) {
  std::optional<Stopwatch> since_first;
  Bytes later;
  Duration taken{};
  const Consumer time = [&](const HttpResponse& /*head*/, std::string_view data) {
    if (since_first) later += Bytes{data.size()};
    if (!since_first) since_first.emplace();
    taken = since_first->elapsed();
    return later < length && taken < 2s;
  };
  read_blob(repository, blob, {.headers = {{"Range", fmt::format("bytes=0-{}", length.count - 1)}}, .on_data = time});
  return later.count > 0 && taken > 0s ? std::optional{later.real() / to_seconds(taken)} : std::nullopt;
}

void RegistryClient::put_manifest(const Reference& reference, std::string_view media_type, const std::string& text) {
  const HttpRequest request{.method = "PUT",
                            .url = path_in(reference, "manifests/" + reference.version()),
                            .headers = {{"Content-Type", std::string{media_type}}},
                            .body = text};
  const HttpResponse response = server(reference.registry).exchange(request, pull_scope(reference) + ",push");
  if (!response.ok()) throw refusal(response, "push a manifest to", reference);
}

void RegistryClient::copy_blob(const Reference& from, const Reference& to, const Descriptor& blob) {
  RegistryConnection& target = server(to.registry);
  const std::string digest = url_encode(blob.digest.string(), ":");
  const bool mounts = from.registry == to.registry;
  const std::string scopes = pull_scope(to) + ",push" + (mounts ? " " + pull_scope(from) : "");
  if (target.exchange({.method = "HEAD", .url = path_in(to, "blobs/" + digest)}, scopes).ok()) return;

  const std::string query = mounts ? fmt::format("?mount={}&from={}", digest, from.repository) : "";
  const HttpResponse begun = target.exchange({.method = "POST", .url = path_in(to, "blobs/uploads/" + query)}, scopes);
  if (begun.status == 201) return;
  const std::string place = begun.header("location");
  if (!begun.ok() || place.empty()) throw refusal(begun, "push to", to);
  stream(from, to, blob,
         {.method = "PUT",
          .url = fmt::format("{}{}digest={}", place, place.find('?') == std::string::npos ? '?' : '&', digest),
          .headers = {{"Content-Type", "application/octet-stream"}},
          .timeout = kLongestCopy},
         scopes);
}

void RegistryClient::stream(const Reference& from, const Reference& to, const Descriptor& blob, HttpRequest put,
                            const std::string& scopes) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw errno_error("create", "a socket");
  // Whichever side stops closes its end, which stops the other. `reading` closes before the future waits.
  std::future<void> download = std::async(std::launch::async, [&, end = ends[1]] {
    const Fd writing{end};
    const Consumer pass = [&](const HttpResponse& /*head*/, std::string_view data) { return send_all(writing, data); };
    read_blob(from, blob.digest, {.timeout = kLongestCopy, .on_data = pass});
  });
  try {
    const Fd reading{ends[0]};
    put.upload = {&reading, blob.size};
    const HttpResponse response = server(to.registry).exchange(put, scopes);
    if (!response.ok()) throw refusal(response, "push a blob to", to);
  } catch (const Error&) {
    download.get();  // Its failure, if it has one, is the cause.
    throw;
  }
}

}  // namespace headroom
