#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <thread>

#include "core/kubernetes/api.h"
#include "core/kubernetes/pod.h"

namespace headroom {

/// What the API server has last said of this node's pods.
struct NodePods {
  std::map<std::string, Pod> by_uid;
  std::deque<std::string> deleted;     ///< The uids of the latest pods that have gone.
  std::optional<TimePoint> listed;     ///< When the last whole list was asked for. Nothing until one has come.
  std::optional<std::string> problem;  ///< Why this may be out of date.
};

/// Keeps this node's pods on a thread of its own, by one list and then a watch. No caller waits for the API server.
class PodWatch {
 public:
  /// The one watch that all in this process share, for as long as any of them keeps it. Null if no API server is named.
  static std::shared_ptr<PodWatch> shared(const KubernetesConfig& config);

  explicit PodWatch(KubernetesApi api);

  const KubernetesApi& api() const { return api_; }

  /// Never null.
  std::shared_ptr<const NodePods> pods() const;
  /// Waits until `pods` would return something other than `seen`, but no longer than `limit`, and returns it.
  std::shared_ptr<const NodePods> next(const std::shared_ptr<const NodePods>& seen, Duration limit,
                                       const std::stop_token& stop = {}) const;
  /// Waits until the first list has come or failed, but no longer than `limit`.
  std::shared_ptr<const NodePods> first(Duration limit) const;

 private:
  void run(const std::stop_token& stop);
  void list(const std::stop_token& stop);
  void watch(const std::stop_token& stop);
  void apply(const Json& event);
  void change(const std::function<void(NodePods&)>& edit);
  std::string path() const;

  KubernetesApi api_;
  std::string version_;  ///< Where the next watch takes up. Empty if a list is due.
  mutable std::mutex mutex_;
  mutable std::condition_variable_any changed_;
  std::shared_ptr<const NodePods> pods_ = std::make_shared<NodePods>();
  std::jthread thread_;
};

}  // namespace headroom
