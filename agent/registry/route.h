#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace headroom::registry {

enum class Endpoint { ping, token, catalog, blob, new_upload, upload, manifest, tags, referrers };

/// No repository's name starts with an underscore.
constexpr std::string_view kTokenPath = "/v2/_token";

/// What a path under /v2/ names. Its parts are not checked yet.
struct Route {
  Endpoint endpoint;
  std::string repository;
  std::string object;  ///< A digest, a tag or an upload's id.

  static std::optional<Route> parse(std::string_view path);

  bool has_repository() const { return endpoint >= Endpoint::blob; }
};

}  // namespace headroom::registry
