#include "agent/registry/route.h"

namespace headroom::registry {
namespace {

bool cut_suffix(std::string_view& text, std::string_view suffix) {
  if (!text.ends_with(suffix)) return false;
  text.remove_suffix(suffix.size());
  return true;
}

}  // namespace

std::optional<Route> Route::parse(std::string_view path) {
  constexpr std::string_view kRoot = "/v2/";
  if (path == kRoot || path == "/v2") return Route{Endpoint::ping};
  if (path == kTokenPath) return Route{Endpoint::token};
  if (path == "/v2/_catalog") return Route{Endpoint::catalog};
  if (!path.starts_with(kRoot)) return std::nullopt;
  path.remove_prefix(kRoot.size());

  // A part of the name may itself be "blobs" or "manifests", so the path is read from the right.
  if (cut_suffix(path, "/blobs/uploads/") || cut_suffix(path, "/blobs/uploads")) {
    return Route{Endpoint::new_upload, std::string{path}};
  }
  if (cut_suffix(path, "/tags/list")) return Route{Endpoint::tags, std::string{path}};
  const std::string object{path.substr(path.rfind('/') + 1)};
  path.remove_suffix(object.size());
  for (const auto& [suffix, endpoint] : {std::pair{"/blobs/uploads/", Endpoint::upload},
                                         {"/blobs/", Endpoint::blob},
                                         {"/manifests/", Endpoint::manifest},
                                         {"/referrers/", Endpoint::referrers}}) {
    if (cut_suffix(path, suffix)) return Route{endpoint, std::string{path}, object};
  }
  return std::nullopt;
}

}  // namespace headroom::registry
