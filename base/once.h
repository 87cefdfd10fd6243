#pragma once

#include <future>
#include <map>
#include <mutex>
#include <string>

namespace headroom {

/// Results by key, each computed once however many threads ask at the same time. A failure is remembered too.
template <typename Value>
class Once {
 public:
  /// The reference lasts as long as this object.
  template <typename Compute>
  const Value& get(const std::string& key, Compute compute) {
    std::unique_lock lock{mutex_};
    const auto [entry, first] = results_.try_emplace(key);
    std::promise<Value> promise;
    if (first) entry->second = promise.get_future();
    const std::shared_future<Value> result = entry->second;
    lock.unlock();
    if (first) {
      try {
        promise.set_value(compute());
      } catch (...) {
        promise.set_exception(std::current_exception());
      }
    }
    return result.get();
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::shared_future<Value>> results_;
};

}  // namespace headroom
