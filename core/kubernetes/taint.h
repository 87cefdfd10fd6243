#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "core/kubernetes/api.h"

namespace headroom {

/// With the effect NoSchedule, which keeps new pods away and evicts none.
constexpr const char* kNoRoomTaint = "headroom/no-room";

bool has_taint(const Json& node);

/// Puts the taint on a node or takes it off, and leaves all others as they are, also those that are set meanwhile.
/// Returns whether that changed anything.
bool set_taint(const KubernetesApi& api, const std::string& node, bool tainted, const std::stop_token& stop = {});

/// Keeps this node's taint as it should be, on a thread of its own, so that no caller waits for the API server. Safe
/// from any thread.
class TaintKeeper {
 public:
  /// Why the node has no room, if it has none.
  using Shortage = std::optional<std::string>;

  /// `changed` is called on that thread, once the API server has taken a change.
  TaintKeeper(KubernetesApi api, std::function<void(const Shortage&)> changed);

  /// The node is left as it is until the first call.
  void want(const Shortage& shortage);

  /// Takes the taint off for good, and waits for that no longer than `limit`.
  void leave(Duration limit);

 private:
  void run(const std::stop_token& stop);

  const KubernetesApi api_;
  const std::function<void(const Shortage&)> changed_;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  Shortage shortage_;
  std::optional<bool> wanted_;
  std::jthread thread_;
};

}  // namespace headroom
