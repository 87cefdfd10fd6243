#include "base/worker.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/error.h"
#include "base/log.h"

namespace headroom {

Worker::Worker(std::function<void(const std::stop_token&)> job)
    : job_{std::move(job)}, thread_{[this](const std::stop_token& stop) { run(stop); }} {}

void Worker::wake() {
  const std::lock_guard lock{mutex_};
  due_ = true;
  woken_.notify_one();
}

bool Worker::busy() {
  const std::lock_guard lock{mutex_};
  return due_ || running_;
}

void Worker::run(const std::stop_token& stop) {
  std::unique_lock lock{mutex_};
  while (woken_.wait(lock, stop, [&] { return due_; }) && !stop.stop_requested()) {
    due_ = false;
    running_ = true;
    lock.unlock();
    try {
      job_(stop);
    } catch (const std::exception& error) {
      log::write(log::Level::error, Error::of(error).describe());
    }
    lock.lock();
    running_ = false;
  }
}

void use_idle_io_priority() {
  // From <linux/ioprio.h>, which is not valid C++ in every release.
  constexpr int kThisThread = 1;
  constexpr int kIdle = 3 << 13;
  if (::syscall(SYS_ioprio_set, kThisThread, 0, kIdle) != 0) {
    log::debug("{}", errno_error("lower", "the I/O priority").what());
  }
}

}  // namespace headroom
