#pragma once

#include <compare>
#include <cstdint>
#include <string>
#include <vector>

#include "base/bytes.h"

namespace headroom {

/// Disk space that a file was seen to have in common with another file.
struct SharedRange {
  enum class Kind : std::uint8_t {
    extent = 0,  ///< `start` is a physical address.
    inode = 1,   ///< The file has hard links outside its layer; `start` is the inode's number.
  };

  Kind kind = Kind::extent;
  std::uint64_t start = 0;
  Bytes length;
  std::uint32_t links_elsewhere = 0;  ///< For an inode: its links outside this layer.
  std::uint32_t links_here = 0;       ///< For an inode: its links inside this layer.

  auto operator<=>(const SharedRange&) const = default;
};

/// Smaller files are many and cannot fill a block, so they are recorded only where they already share something.
constexpr Bytes kSmallestRecordedFile = kib(4);

/// A regular file in a layer. Hard links within one layer have one record.
struct FileRecord {
  std::string path;  ///< Beneath the layer's folder; empty where the layer is itself a file.
  Bytes size;
  std::string hash;  ///< Of its content; empty until `dedupe` has needed it.
  std::vector<SharedRange> shared;

  bool operator==(const FileRecord&) const = default;
};

/// What a layer takes on disk.
struct Measurement {
  std::string stamp;                ///< The layer's, when it was measured.
  Space size;                       ///< As if it shared nothing.
  std::vector<SharedRange> shared;  ///< Those of all its files, with neighbouring extents joined.

  bool operator==(const Measurement&) const = default;
};

/// What `Measurement::shared` holds for these files.
std::vector<SharedRange> all_shared(const std::vector<FileRecord>& files);

}  // namespace headroom
