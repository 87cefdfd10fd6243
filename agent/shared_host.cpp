#include "agent/shared_host.h"

#include <malloc.h>

#include <algorithm>

#include "base/scope_exit.h"

namespace headroom {

void SharedHost::use(Rank rank, const std::stop_token& stop,
                     const std::function<void(Host&, const std::stop_token&)>& action) {
  std::stop_source interruption;
  {
    std::unique_lock lock{mutex_};
    auto* const own = waiting_.begin() + static_cast<int>(rank);
    if (rank != Rank::chore) chore_.request_stop();
    ++*own;
    const bool granted = changed_.wait(lock, stop, [&] {
      return !taken_ && std::all_of(own + 1, waiting_.end(), [](int count) { return count == 0; });
    });
    --*own;
    if (!granted) return changed_.notify_all();
    taken_ = true;
    chore_ = rank == Rank::chore ? interruption : std::stop_source{std::nostopstate};
  }
  const ScopeExit give_back{[&] {
    ::malloc_trim(0);  // The next user may take its inventory from another arena.
    const std::lock_guard lock{mutex_};
    taken_ = false;
    changed_.notify_all();
  }};
  const std::stop_callback follow{stop, [&] { interruption.request_stop(); }};
  action(host_, interruption.get_token());
}

}  // namespace headroom
