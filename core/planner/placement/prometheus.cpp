#include "core/planner/placement/prometheus.h"

#include <fmt/core.h>

#include <cstdlib>

#include "base/error.h"
#include "base/http.h"
#include "base/json.h"

namespace headroom {

std::vector<Series> query_prometheus(const std::string& url, const std::string& expression) {
  const Hint remedy{"give the address of a Prometheus server that scrapes the agents, like http://prometheus:9090"};
  HttpRequest request{.url = fmt::format("{}/api/v1/query?query={}", url.substr(0, url.find_last_not_of('/') + 1),
                                         url_encode(expression))};
  if (const std::optional<std::string> token = environment("HEADROOM_PROMETHEUS_TOKEN")) {
    request.headers.emplace_back("Authorization", "Bearer " + *token);
  }
  std::vector<Series> found;
  try {
    const HttpResponse response = send(request);
    if (response.status == 401 || response.status == 403) {
      throw Error{ErrorKind::denied, fmt::format("{} answered {}", url_to_show(url), response.status),
                  Hint{"put USER:PASSWORD@ into the address, or a token into HEADROOM_PROMETHEUS_TOKEN"}};
    }
    if (!response.ok())
      throw Error{ErrorKind::failed, fmt::format("{} answered {}", url_to_show(url), response.status)};
    for (const Json& entry :
         Json::parse(response.body, "the answer of " + url_to_show(url))["data"]["result"].elements()) {
      const std::vector<Json> sample = entry["value"].elements();
      Series& series = found.emplace_back();
      for (const auto& [name, value] : entry["metric"].members()) series.labels[name] = value.string();
      if (sample.size() == 2) series.value = std::strtod(sample[1].string().c_str(), nullptr);
    }
  } catch (const Error& error) {
    throw Error{error.kind() == ErrorKind::usage ? ErrorKind::failed : error.kind(), error.what(),
                error.kind() == ErrorKind::denied ? Hint{error.hint()} : remedy};
  }
  return found;
}

}  // namespace headroom
