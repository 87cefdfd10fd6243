#pragma once

#include <mutex>
#include <vector>

#include "store/cache/codec/difference.h"
#include "store/cache/pack.h"

namespace headroom::cache {

/// A piece in its place in a segment.
struct PieceUse {
  PieceId id;
  std::uint32_t loose_before = 0;  ///< How many of the segment's own tokens come first.
  std::vector<Edit> edits;
};

/// How to make a few MiB of a blob, with no need for any other segment.
struct Segment {
  std::vector<Stretch> stretches;  ///< None for a plain tar, whose tokens are its bytes.
  std::vector<PieceUse> uses;
  Streams loose;               ///< The tokens that are in no piece, in the order of their use.
  std::uint64_t size = 0;      ///< Of the bytes that it makes,
  std::uint32_t checksum = 0;  ///< and their checksum.
};

/// Writes a recipe. Segments may come in any order, from several threads.
class RecipeWriter {
 public:
  explicit RecipeWriter(File& file) : file_{file} {}

  void add(std::size_t number, const Segment& segment);
  void finish();

 private:
  File& file_;
  std::mutex mutex_;
  std::uint64_t written_ = 0;
  std::uint64_t blob_size_ = 0;
  std::vector<std::string> entries_;
};

/// An open recipe, safe to use from several threads. Damage throws a `corrupt` error that names the file.
class Recipe {
 public:
  explicit Recipe(File file);
  /// Reads no more than it has to.
  static Bytes blob_size_in(const File& file);

  const Path& path() const { return file_.path(); }
  Bytes blob_size() const { return {starts_.back()}; }
  std::size_t segments() const { return records_.size(); }
  /// The segment that makes the blob's byte at `offset`.
  std::size_t segment_at(std::uint64_t offset) const;
  std::uint64_t start_of(std::size_t number) const { return starts_[number]; }

  Segment segment(std::size_t number) const;
  /// The keys of all the pieces that it needs, sorted, each once.
  std::vector<std::int64_t> piece_keys() const;

 private:
  struct Record {
    std::uint64_t offset;
    std::uint64_t size;
    std::uint64_t checksum;
  };

  std::string read_record(std::size_t number) const;

  File file_;
  std::vector<Record> records_;
  std::vector<std::uint64_t> starts_{0};  ///< One more than there are segments.
};

}  // namespace headroom::cache
