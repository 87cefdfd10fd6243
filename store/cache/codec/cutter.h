#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace headroom::cache {

constexpr std::size_t kTarBlock = 512;
constexpr std::size_t kLargestPiece = 1 << 20;

/// A part of a layer's content, by its offsets.
struct Extent {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

bool is_tar_header(std::string_view block);

/// Follows a tar as it streams by, and says which parts are to be pieces: the contents of files, large ones cut where
/// their bytes say, so that an insertion moves no later cut. From where the stream stops being a tar, it is cut like
/// one large file. A wrong guess costs only space, as the rest is kept too.
class Cutter {
 public:
  /// Adds the pieces that end within `content`.
  void add(std::string_view content, std::vector<Extent>& pieces);
  /// Ends the piece that is open.
  void flush(std::vector<Extent>& pieces);

  /// Every piece to come begins here or later.
  std::uint64_t settled() const { return file_left_ > 0 ? piece_begin_ : position_; }

 private:
  void read_header();
  /// Returns how many bytes it took.
  std::size_t add_to_file(std::string_view content, std::vector<Extent>& pieces);

  std::uint64_t position_ = 0;
  std::string header_;
  bool in_sparse_map_ = false;
  // An entry is its header, then `file_left_` bytes for pieces, then `skip_` bytes for the recipe.
  std::uint64_t entry_size_ = 0;
  std::uint64_t file_left_ = 0;
  std::uint64_t skip_ = 0;
  std::uint64_t piece_begin_ = 0;
  std::uint64_t hash_ = 0;
};

}  // namespace headroom::cache
