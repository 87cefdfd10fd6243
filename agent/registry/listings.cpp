#include <fmt/core.h>

#include <algorithm>

#include "agent/registry/endpoints.h"
#include "agent/registry/responses.h"
#include "base/http.h"
#include "base/text.h"

namespace headroom::registry {
namespace {

/// The part of the sorted `names` that `n` and `last` ask for, as the member `key` after `members`.
http::Response page(const http::Request& request, Json::Members members, const char* key,
                    std::vector<std::string> names) {
  const std::optional<std::string> asked = request.parameter("n");
  const std::optional<std::uint64_t> most = asked ? parse_unsigned(*asked) : names.size();
  if (!most) return refusal(400, "UNSUPPORTED", fmt::format("n is \"{}\", which is not a count", *asked));
  names.erase(names.begin(), std::ranges::upper_bound(names, request.parameter("last").value_or("")));
  const bool more = *most > 0 && names.size() > *most;
  names.resize(std::min(names.size(), *most));

  members.emplace_back(key, names);
  http::Response response = json_response(Json::object(members));
  if (!more) return response;
  std::string next = fmt::format("{}?n={}&last={}", request.path, *most, url_encode(names.back()));
  if (const std::optional<std::string> upstream = request.parameter("ns")) next += "&ns=" + url_encode(*upstream);
  return std::move(response).with("Link", fmt::format("<{}>; rel=\"next\"", next));
}

}  // namespace

http::Answer list_repositories(const Call& call) {
  std::vector<std::string> names = call.cache.repositories();
  std::erase_if(names, is_build_cache);
  return page(call.request, {}, "repositories", std::move(names));
}

http::Answer list_tags(const Call& call) {
  std::optional<std::vector<std::string>> tags = call.cache.tags(call.repository);
  if (!tags) return refusal(404, "NAME_UNKNOWN", fmt::format("there is no repository {}", call.repository));
  return page(call.request, {{"name", call.repository}}, "tags", std::move(*tags));
}

http::Answer list_referrers(const Call& call) {
  std::vector<Descriptor> referrers = call.cache.referrers(call.repository, *call.digest);
  std::string type = call.request.parameter("artifactType").value_or("");
  std::ranges::replace(type, ' ', '+');  // A plus that the client did not escape.
  if (!type.empty()) {
    std::erase_if(referrers, [&](const Descriptor& one) { return one.source["artifactType"].string() != type; });
  }
  const Json index = Json::object({{"schemaVersion", 2},
                                   {"mediaType", media_type::kOciIndex},
                                   {"manifests", Json::array(referrers, std::mem_fn(&Descriptor::to_json))}});
  http::Response response = json_response(index, media_type::kOciIndex);
  if (!type.empty()) response.headers.emplace_back("OCI-Filters-Applied", "artifactType");
  return response;
}

}  // namespace headroom::registry
