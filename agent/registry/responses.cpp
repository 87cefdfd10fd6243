#include "agent/registry/responses.h"

#include <fmt/core.h>

#include "base/log.h"
#include "base/text.h"

namespace headroom::registry {
namespace {

/// Anything else could make a browser run what a job has pushed.
bool is_json_type(std::string_view type) {
  constexpr std::string_view kVendor = "application/vnd.";
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789.+-_";
  return type.size() < 256 && type.starts_with(kVendor) && type.ends_with("+json") &&
         type.find_first_not_of(kAllowed, kVendor.size()) == std::string_view::npos;
}

}  // namespace

http::Response refusal(int status, std::string_view code, std::string_view message) {
  const Json error = Json::object({{"code", code}, {"message", message}});
  http::Response response = json_response(Json::object({{"errors", Json::array({error})}}));
  response.status = status;
  return response;
}

http::Response unknown_blob(std::string_view repository, const Digest& digest) {
  return refusal(404, "BLOB_UNKNOWN", fmt::format("{} has no blob {}", repository, digest.string()));
}

http::Response unknown_manifest(std::string_view repository, std::string_view version) {
  return refusal(404, "MANIFEST_UNKNOWN", fmt::format("manifest unknown: {} has no {}", repository, version));
}

http::Response invalid_digest(std::string_view text) {
  return refusal(400, "DIGEST_INVALID", fmt::format("\"{}\" is not a sha256 or sha512 digest", text));
}

http::Response failure(const http::Request& request, const Error& error) {
  if (error.kind() == ErrorKind::busy) return refusal(429, "TOOMANYREQUESTS", error.describe());
  log::warning("{} {}: {}", request.method, request.path, error.describe());
  if (error.kind() == ErrorKind::disk_full) return refusal(507, "UNKNOWN", "the cache's disk is full");
  if (error.kind() == ErrorKind::unreachable) return refusal(502, "UNKNOWN", error.describe());
  return refusal(500, "UNKNOWN", error.describe());
}

http::Response json_response(const Json& body, std::string_view media_type) {
  return {200, {{"Content-Type", std::string{media_type}}}, body.dump()};
}

http::Response blob_response(const http::Request& request, const Digest& digest, http::Stream content) {
  return http::ranged(request, std::move(content))
      .with("Content-Type", "application/octet-stream")
      .with("Docker-Content-Digest", digest.string());
}

http::Response manifest_response(StoredManifest manifest) {
  return {200,
          {{"Content-Type", std::move(manifest.media_type)}, {"Docker-Content-Digest", manifest.digest.string()}},
          std::move(manifest.content)};
}

std::string media_type_of(std::string_view content, std::string_view content_type) {
  constexpr std::string_view kName = "the manifest";
  std::string sent = to_lower(trim(content_type.substr(0, content_type.find(';'))));
  std::string own = Manifest::parse(content, kName).media_type;
  if (is_json_type(sent) && Json::parse(content, kName)["mediaType"].string().empty()) return sent;
  if (is_json_type(own)) return own;
  throw Error{ErrorKind::corrupt, "the manifest's mediaType is not of the form application/vnd.*+json"};
}

}  // namespace headroom::registry
