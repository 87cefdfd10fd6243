#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace headroom {

/// A growing array that, unlike a vector, lets a loop write past its end first and count afterwards.
template <typename Value>
class Buffer {
 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(values_, other.values_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Buffer() = default;

  Value* data() { return values_.get(); }
  const Value* data() const { return values_.get(); }
  std::size_t size() const { return size_; }
  std::span<const Value> span() const { return {data(), size_}; }

  /// The end, with room for `count` more values, which are not initialized.
  Value* room(std::size_t count) {
    if (size_ + count > capacity_) {
      capacity_ = std::max(size_ + count, capacity_ + capacity_ / 2);
      auto larger = std::make_unique_for_overwrite<Value[]>(capacity_);
      std::copy_n(data(), size_, larger.get());
      values_ = std::move(larger);
    }
    return data() + size_;
  }
  /// Moves the end, to a place within the room that was made.
  void end_at(const Value* end) { size_ = end - data(); }

  void append(std::span<const Value> more) { end_at(std::copy(more.begin(), more.end(), room(more.size()))); }
  void clear() { size_ = 0; }

 private:
  std::unique_ptr<Value[]> values_;
  std::size_t size_ = 0;
  std::size_t capacity_ = 0;
};

inline std::string_view view(const Buffer<char>& bytes) { return {bytes.data(), bytes.size()}; }

}  // namespace headroom
