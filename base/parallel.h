#pragma once

#include <cstddef>
#include <functional>

namespace headroom {

/// Calls `work(0)` to `work(count - 1)` on up to `threads` threads, which inherit the caller's priorities.
/// After an exception no more calls start, and it is rethrown once the running ones have ended.
void parallel_for(std::size_t count, std::size_t threads, const std::function<void(std::size_t)>& work);

}  // namespace headroom
