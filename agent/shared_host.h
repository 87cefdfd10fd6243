#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>

#include "core/host/host.h"

namespace headroom {

/// Lets the agent's threads take turns at the host. Making room goes before requests, which go before chores.
class SharedHost {
 public:
  enum class Rank { chore, request, room };

  explicit SharedHost(Host& host) : host_{host} {}

  /// Waits for a turn, unless `stop` comes first. The action's token follows `stop`; a chore's also asks it to stop
  /// as soon as someone of a higher rank waits.
  void use(Rank rank, const std::stop_token& stop, const std::function<void(Host&, const std::stop_token&)>& action);

 private:
  Host& host_;
  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::array<int, 3> waiting_{};
  bool taken_ = false;
  std::stop_source chore_{std::nostopstate};
};

}  // namespace headroom
