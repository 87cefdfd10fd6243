#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

#include "agent/http/server.h"
#include "base/json.h"
#include "core/kubernetes/api.h"
#include "tests/support/scratch.h"

namespace headroom::test {

/// An API server for the faults and races that a real one cannot be made to show. It keeps objects by their path,
/// refuses a patch of an old version, and reviews tokens. Safe from any thread.
class FakeCluster {
 public:
  enum class Health { well, failing, hanging };
  static constexpr const char* kNodePath = "/api/v1/nodes/node1";

  FakeCluster();
  ~FakeCluster() { set_health(Health::well); }

  KubernetesConfig config() const;
  KubernetesApi api() const { return KubernetesApi::find(config()).value(); }
  /// The `[kubernetes]` table. Further keys may follow.
  std::string table() const;

  void set_health(Health health);
  /// Gives the object a new version.
  void set(const std::string& path, const std::string& json);
  Json get(const std::string& path);
  /// Sets the object just before the next patch is looked at.
  void set_before_patch(const std::string& path, const std::string& json);

  /// The bodies of the requests so far whose method and path, as in "POST /api/v1/pods", match the pattern.
  std::vector<Json> requests(const std::string& pattern);

  /// It takes this token for that of a pod, and "AUDIENCE UID" for any other audience.
  static std::string token_of(const std::string& uid) { return "headroom " + uid; }

 private:
  http::Response answer(const http::Request& request, const std::string& body);
  void store(const std::string& path, const Json& object);

  Scratch account_;
  std::mutex mutex_;
  std::condition_variable recovered_;
  Health health_ = Health::well;
  int version_ = 0;
  std::map<std::string, Json> objects_;
  std::map<std::string, Json> before_patch_;
  std::vector<std::pair<std::string, Json>> requests_;
  http::Server server_;
};

}  // namespace headroom::test
