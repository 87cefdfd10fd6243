#include "base/shared_work.h"

#include <system_error>

namespace headroom {

void SharedWork::run(const Task& first) {
  queue_.push_back(first);
  work();
  helpers_.clear();
}

void SharedWork::hand_over(Task task) {
  const std::lock_guard lock{mutex_};
  queue_.push_back(std::move(task));
  const bool may_start = spare_-- > 0 && busy_ + queue_.size() > helpers_.size() + 1;
  try {
    if (may_start) helpers_.emplace_back([this] { work(); });
  } catch (const std::system_error&) {  // The threads that there are come to it.
  }
  changed_.notify_one();
}

void SharedWork::work() {
  std::unique_lock lock{mutex_};
  while (true) {
    changed_.wait(lock, [&] { return !queue_.empty() || busy_ == 0; });
    if (queue_.empty()) return;
    Task task = std::move(queue_.front());
    queue_.pop_front();
    ++busy_;
    lock.unlock();
    task();
    task = nullptr;  // Letting go of what it holds is part of the task.
    lock.lock();
    ++spare_;
    if (--busy_ == 0) changed_.notify_all();
  }
}

}  // namespace headroom
