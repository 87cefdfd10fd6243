#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "core/dedupe/pool.h"

namespace headroom {

/// A file of a pool, by position.
struct FilePosition {
  std::uint32_t layer = 0;
  std::uint32_t file = 0;

  auto operator<=>(const FilePosition&) const = default;
};

/// A hashed file, in 32 bytes.
struct Copy {
  /// The storage of a settled file, which can lend its extents but has nothing left to gain.
  static constexpr std::uint64_t kSettled = 0;

  std::uint64_t content = 0;
  Bytes size;
  std::uint64_t storage = kSettled;  ///< Equal for files that already share all their blocks.
  FilePosition place;

  auto operator<=>(const Copy&) const = default;
};

struct SharingPlan {
  struct Step {
    FilePosition copy;  ///< Gives up its blocks.
    FilePosition keeper;

    auto operator<=>(const Step&) const = default;
  };

  std::vector<Step> steps;  ///< In the order of the copies' places.
  Bytes freed;
};

/// Names the blocks or the inode that a file shares whole. Nothing if any of it is the file's own.
std::optional<std::uint64_t> shared_storage(const FileRecord& file);

/// Keeps, of each content, the storage that most files already use. Touches no disk.
SharingPlan plan_sharing(std::vector<Copy> copies, Bytes block);

/// Hashes what needs it, then calls `use` with a plan for each part of the pool's contents. There are as many parts
/// as it takes for each to fit in a fixed amount of memory.
void plan_in_rounds(Pool& pool, const std::function<void(const SharingPlan&)>& use);

}  // namespace headroom
