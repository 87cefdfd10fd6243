#pragma once

#include <optional>
#include <stop_token>
#include <string>

#include "base/http.h"
#include "base/json.h"
#include "core/config/kubernetes_config.h"

namespace headroom {

/// The API server, as a service account reaches it. It is cheap to copy, and safe from any thread.
///
/// A call waits `kPatience` at most. It throws `unreachable` without an answer or for a 5xx, `denied` for a 401 or a
/// 403, `busy` for a 409 or a 429, and `failed` for any other refusal.
class KubernetesApi {
 public:
  static constexpr Duration kPatience = std::chrono::seconds{10};

  /// Nothing unless the configuration or the environment names both a server and this node.
  static std::optional<KubernetesApi> find(const KubernetesConfig& config);

  const std::string& node() const { return node_; }
  /// "/api/v1/nodes/NAME"
  std::string node_path() const;

  /// `path` starts with a slash, and may have a query.
  Json get(const std::string& path, const std::stop_token& stop = {}) const;
  Json post(const std::string& path, const Json& object, const std::stop_token& stop = {}) const;
  /// An array is sent as a JSON patch, and an object as a merge patch.
  Json patch(const std::string& path, const Json& change, const std::stop_token& stop = {}) const;

  /// A GET with the account's authorities and its token, which is read each time because it rotates.
  HttpRequest request(const std::string& path, const std::stop_token& stop) const;
  /// Sends it, and throws as the calls above do.
  static HttpResponse exchange(const HttpRequest& request);

 private:
  KubernetesApi(std::string server, std::string node, Path account)
      : server_{std::move(server)}, node_{std::move(node)}, account_{std::move(account)} {}

  Json write(const char* method, const char* type, const std::string& path, const Json& body,
             const std::stop_token& stop) const;

  std::string server_;
  std::string node_;
  Path account_;
};

}  // namespace headroom
