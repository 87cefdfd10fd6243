#include "core/kubernetes/api.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

std::string server_in_environment() {
  const std::optional<std::string> host = environment("KUBERNETES_SERVICE_HOST");
  if (!host) return {};
  return fmt::format("https://{}:{}", host->find(':') == std::string::npos ? *host : "[" + *host + "]",
                     environment("KUBERNETES_SERVICE_PORT").value_or("443"));
}

/// The API server explains itself in a Status object. A kubelet or a proxy sends plain text.
std::string reason_in(const HttpResponse& response) {
  constexpr std::size_t kLongest = 400;
  try {
    return Json::parse(response.body, "a refusal")["message"].string().substr(0, kLongest);
  } catch (const Error&) {
    return std::string{trim(response.body).substr(0, kLongest)};
  }
}

Json object_in(const HttpRequest& request) {
  return Json::parse(KubernetesApi::exchange(request).body, "the answer from " + url_to_show(request.url));
}

}  // namespace

std::optional<KubernetesApi> KubernetesApi::find(const KubernetesConfig& config) {
  std::string server = config.api.empty() ? server_in_environment() : config.api;
  std::string node = config.node.empty() ? environment("NODE_NAME").value_or("") : config.node;
  if (server.empty() || node.empty()) return std::nullopt;
  return KubernetesApi{std::move(server), std::move(node), config.account};
}

std::string KubernetesApi::node_path() const { return "/api/v1/nodes/" + url_encode(node_); }

HttpRequest KubernetesApi::request(const std::string& path, const std::stop_token& stop) const {
  const std::optional<std::string> token = read_file(account_ / "token", kib(64));
  if (!token) {
    throw Error{ErrorKind::denied, fmt::format("{} has no token for the API server", account_.native()),
                Hint{"mount a service account's token there, or set account in [kubernetes]"}};
  }
  return {.url = server_ + path,
          .headers = {{"Authorization", fmt::format("Bearer {}", trim(*token))}, {"Accept", "application/json"}},
          .proxy = "",
          .tls = {.authorities = read_file(account_ / "ca.crt", mib(1)).value_or("")},
          .timeout = kPatience,
          .body_limit = mib(64),
          .stop = stop};
}

HttpResponse KubernetesApi::exchange(const HttpRequest& request) {
  HttpResponse response = send(request);
  const std::string call = fmt::format("{} {}", request.method, url_to_show(request.url));
  if (request.stop.stop_requested()) throw Error{ErrorKind::unreachable, call + " was broken off"};
  if (response.ok()) return response;
  const std::string message = fmt::format("{} got {}: {}", call, response.status, printable(reason_in(response)));
  if (response.status == 401 || response.status == 403)
    throw Error{ErrorKind::denied, message, Hint{"grant that right to headroom's service account"}};
  if (response.status == 409 || response.status == 429) throw Error{ErrorKind::busy, message};
  throw Error{response.status >= 500 ? ErrorKind::unreachable : ErrorKind::failed, message};
}

Json KubernetesApi::get(const std::string& path, const std::stop_token& stop) const {
  return object_in(request(path, stop));
}

Json KubernetesApi::post(const std::string& path, const Json& object, const std::stop_token& stop) const {
  return write("POST", "application/json", path, object, stop);
}

Json KubernetesApi::patch(const std::string& path, const Json& change, const std::stop_token& stop) const {
  return write("PATCH", change.is_array() ? "application/json-patch+json" : "application/merge-patch+json", path,
               change, stop);
}

Json KubernetesApi::write(const char* method, const char* type, const std::string& path, const Json& body,
                          const std::stop_token& stop) const {
  HttpRequest call = request(path, stop);
  call.method = method;
  call.headers.emplace_back("Content-Type", type);
  call.body = body.dump();
  return object_in(call);
}

}  // namespace headroom
