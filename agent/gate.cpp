#include "agent/gate.h"

#include "base/scope_exit.h"

namespace headroom {

void Gate::pass(const std::stop_token& stop, const std::function<void(const std::stop_token& closing)>& action) {
  std::unique_lock lock{mutex_};
  if (!opened_.wait(lock, stop, [&] { return !closing_.stop_requested(); })) return;
  ++inside_;
  const std::stop_token closing = closing_.get_token();
  lock.unlock();
  const ScopeExit leave{[&] {
    lock.lock();
    --inside_;
  }};
  action(closing);
}

bool Gate::close() {
  const std::lock_guard lock{mutex_};
  closing_.request_stop();
  return inside_ == 0;
}

void Gate::open() {
  const std::lock_guard lock{mutex_};
  closing_ = {};
  opened_.notify_all();
}

}  // namespace headroom
