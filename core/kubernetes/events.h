#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>

#include "base/rate_limit.h"
#include "base/worker.h"
#include "core/kubernetes/api.h"
#include "core/kubernetes/pod.h"

namespace headroom {

/// Records Kubernetes events on a thread of its own. One that the API server does not take is dropped, as the agent's
/// log has it too. Safe from any thread.
class EventRecorder {
 public:
  enum class Type { normal, warning };

  /// For each reason. The next event that is recorded says how many were left out.
  static constexpr int kBurst = 5;
  static constexpr Duration kInterval = std::chrono::minutes{5};

  explicit EventRecorder(KubernetesApi api);

  /// About this node, unless a pod is given.
  void record(Type type, const std::string& reason, std::string message, const Pod* pod = nullptr);

 private:
  struct Reason {
    RateLimit limit{kBurst, kInterval};
    int left_out = 0;
  };

  void send_all(const std::stop_token& stop);

  const KubernetesApi api_;
  const Stopwatch clock_;
  std::mutex mutex_;
  std::map<std::string, Reason> reasons_;
  std::deque<Json> unsent_;  ///< Each leaves within the API's patience, so they cannot pile up at that rate.
  bool complained_ = false;
  Worker sender_;
};

}  // namespace headroom
