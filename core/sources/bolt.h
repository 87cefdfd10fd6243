#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/folder.h"

namespace headroom {

/// A bucket of a bolt database: keys in order, each with a value or a bucket. It points into its `BoltFile`.
/// An absent bucket is an empty one. Malformed pages throw a `corrupt` error.
class BoltBucket {
 public:
  struct Entry;

  std::vector<Entry> entries() const;
  BoltBucket operator[](std::string_view key) const;
  /// Empty if absent.
  std::string_view value(std::string_view key) const;
  bool exists() const { return file_ != nullptr; }

 private:
  friend class BoltFile;
  struct Walk;

  const class BoltFile* file_ = nullptr;
  std::string_view root_;  ///< From the start of its root page.
};

struct BoltBucket::Entry {
  std::string_view key;
  std::string_view value;
  BoltBucket bucket;
};

/// A consistent copy of a bolt database, in which containerd and BuildKit keep their metadata. Its owner holds an
/// exclusive lock for as long as it runs, so this reads without one. Most pages are nearly empty, and the copy keeps
/// only their used part.
class BoltFile {
 public:
  /// `name` is for errors.
  BoltFile(std::string_view bytes, std::string name);
  /// A missing file reads as an empty database. Copies again if the owner committed meanwhile.
  BoltFile(const Folder& folder, std::string_view relative);
  BoltFile(const BoltFile&) = delete;
  BoltFile& operator=(const BoltFile&) = delete;

  BoltBucket root() const;

 private:
  friend class BoltBucket;
  /// Gives the bytes at an offset, fewer at the end of the file. They last until the next call.
  using Reader = std::function<std::string_view(std::uint64_t offset, Bytes length)>;

  /// False if the owner committed meanwhile.
  bool copy(const Reader& read);
  std::string_view page(std::uint64_t id) const;
  [[noreturn]] void fail(std::string_view cause) const;

  std::string bytes_;
  std::string name_;
  std::vector<std::size_t> starts_;  ///< Of each page in `bytes_`.
  std::uint64_t root_page_ = 0;
};

/// Go's encodings of the values in such files.
std::optional<std::uint64_t> decode_uvarint(std::string_view bytes);
std::optional<TimePoint> decode_go_time(std::string_view bytes);

}  // namespace headroom
