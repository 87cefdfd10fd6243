#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>

namespace headroom {

/// Keeps callers out while the agent changes its configuration. Safe from any thread.
class Gate {
 public:
  /// Runs `action` once the gate is open, unless `stop` comes first. Its token asks for a stop when the gate closes.
  void pass(const std::stop_token& stop, const std::function<void(const std::stop_token& closing)>& action);

  /// Lets no one else in, and returns whether all have left.
  bool close();
  void open();

 private:
  std::mutex mutex_;
  std::condition_variable_any opened_;
  std::stop_source closing_;
  int inside_ = 0;
};

}  // namespace headroom
