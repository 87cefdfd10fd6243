#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <stop_token>
#include <thread>

namespace headroom {

/// A thread that does one job whenever it is woken. A failure is logged, and the next waking tries again.
class Worker {
 public:
  explicit Worker(std::function<void(const std::stop_token&)> job);

  /// Wakings that come while the job runs make it run once more.
  void wake();
  bool busy();
  void request_stop() { thread_.request_stop(); }

 private:
  void run(const std::stop_token& stop);

  std::function<void(const std::stop_token&)> job_;
  std::mutex mutex_;
  std::condition_variable_any woken_;
  bool due_ = false;
  bool running_ = false;
  std::jthread thread_;
};

/// Lets the calling thread, and those that it starts, use the disk only when nothing else does.
void use_idle_io_priority();

}  // namespace headroom
