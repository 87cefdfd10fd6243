#include "core/jobs/cache_grant.h"

#include <fmt/core.h>

namespace headroom {

std::vector<std::string> names_on_this_host(ListenAddress address) {
  if (address.is_wildcard()) address.ip = "127.0.0.1";
  if (address.ip != "127.0.0.1") return {address.string()};
  return {address.string(), fmt::format("localhost:{}", address.port)};
}

Json to_json(const CacheGrant& grant) {
  const auto repository = [](const CacheGrant::Repository& each) {
    return Json::object({{"name", each.name}, {"tags", each.tags}});
  };
  return Json::object({{"password", grant.password},
                       {"hosts", grant.hosts},
                       {"host_for_containers", grant.host_for_containers},
                       {"tls", grant.tls},
                       {"own", grant.own},
                       {"filled", Json::array(grant.filled, repository)},
                       {"since", grant.since}});
}

CacheGrant cache_grant_from(const Json& json) {
  CacheGrant grant{.password = json["password"].string(),
                   .hosts = json["hosts"].strings(),
                   .tls = json["tls"].boolean(),
                   .own = json["own"].string(),
                   .since = json["since"].integer()};
  if (const Json host = json["host_for_containers"]; !host.is_null()) grant.host_for_containers = host.string();
  for (const Json& each : json["filled"].elements())
    grant.filled.push_back({each["name"].string(), each["tags"].strings()});
  return grant;
}

}  // namespace headroom
