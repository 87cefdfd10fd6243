#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace headroom {

/// Work that is found while it is done, such as the folders of a tree. Each thread goes on by itself, and hands a part
/// over only when another could take it. Threads start as they are needed, so small work costs none.
class SharedWork {
 public:
  using Task = std::function<void()>;

  explicit SharedWork(std::size_t threads) : spare_{static_cast<std::ptrdiff_t>(threads) - 1} {}

  /// Does `first` and all that is handed over meanwhile. Tasks must not throw.
  void run(const Task& first);

  /// Whether a task that is handed over now would probably start at once.
  bool wants_more() const { return spare_.load(std::memory_order_relaxed) > 0; }
  void hand_over(Task task);

 private:
  void work();

  std::atomic<std::ptrdiff_t> spare_;  ///< The most threads, less the tasks that run or wait.
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Task> queue_;
  std::size_t busy_ = 0;
  std::vector<std::jthread> helpers_;
};

}  // namespace headroom
