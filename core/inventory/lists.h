#pragma once

#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace headroom {

/// Many short lists of positions in one block of memory, where a large host would otherwise wait on cache misses.
class Lists {
 public:
  Lists() = default;

  /// `fill(add)` is called twice, and must call `add(list, position)` the same way both times.
  template <typename Fill>
  Lists(std::size_t count, Fill fill) : starts_(count + 2) {
    fill([&](std::size_t list, std::size_t /*position*/) { ++starts_[list + 2]; });
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    positions_.resize(starts_.back());
    fill([&](std::size_t list, std::size_t position) {
      positions_[starts_[list + 1]++] = static_cast<std::uint32_t>(position);
    });
    starts_.pop_back();
  }

  std::size_t size() const { return starts_.size() - 1; }
  std::span<const std::uint32_t> operator[](std::size_t list) const {
    return {positions_.data() + starts_[list], positions_.data() + starts_[list + 1]};
  }

 private:
  std::vector<std::uint32_t> starts_{0};
  std::vector<std::uint32_t> positions_;
};

}  // namespace headroom
