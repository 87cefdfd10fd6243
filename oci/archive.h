#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"

struct archive;

namespace headroom {

/// The most that compressed data may unpack to. Real layers stay under 10 times their size, and zeros reach 1,000.
constexpr Bytes unpacking_limit(Bytes compressed) { return gib(1) + compressed * 200; }

/// Reads a tar file or pipe, compressed or not, from front to back. It creates nothing, so entries' names are only
/// text.
class ArchiveReader {
 public:
  struct Entry {
    std::string path;     ///< In its normal form, without a leading "./".
    std::string same_as;  ///< For a link of either kind, the path that it leads to.
  };

  /// This and the calls below throw a usage error if the file is missing, no tar or cut short, or if it unpacks
  /// to more than the limit.
  explicit ArchiveReader(Path file);

  /// Moves to the next file or link.
  std::optional<Entry> next();
  /// Gives `take` the current file, part by part.
  void read(const std::function<void(std::string_view)>& take);
  /// How much of the archive's own file has been read.
  Bytes position() const;

 private:
  [[noreturn]] void fail() const;

  void check_ratio(Bytes unpacked) const;

  Path file_;
  std::optional<Bytes> size_;  ///< Unknown for a pipe.
  Bytes unpacked_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

/// Writes a plain tar, which depends on nothing but its files.
class ArchiveWriter {
 public:
  /// Errors call the file `name`.
  ArchiveWriter(const Fd& file, std::string name);

  /// `write` must then bring exactly `size` bytes.
  void begin_file(const std::string& path, Bytes size);
  void write(std::string_view data);
  void finish();

 private:
  void check(bool succeeded) const;

  std::string name_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace headroom
