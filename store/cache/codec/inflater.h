#pragma once

#include <vector>

#include "oci/token_decoder.h"
#include "store/cache/codec/tokens.h"
#include "store/disk.h"

namespace headroom::cache {

/// A part of a gzip stream, taken apart.
struct Inflated {
  std::vector<Stretch> stretches;
  Buffer<Token> tokens;
  Buffer<char> content;  ///< What the tokens stand for, after as much earlier content as matches can reach.
};

/// Reads a gzip file of any number of members into tokens, and keeps every other bit as it is.
class Inflater {
 public:
  explicit Inflater(const File& file) : file_{file}, file_size_{file.size()} {}

  /// Adds to `out` until it has about `content` bytes or `stretches` stretches. Later tokens count towards its last
  /// stretch. False at the end of the file. Throws a `corrupt` error for a stream that it could not give back exactly.
  bool inflate(Inflated& out, std::size_t content, std::size_t stretches);

  /// In bits.
  std::uint64_t position() const { return position_; }

 private:
  enum class Next { member, block, coded_tokens, stored_tokens, trailer, nothing };

  /// The bytes from the position on: at least enough for any header, unless the file ends.
  std::string_view input();
  void keep(Inflated& out, Stretch::Kind kind, std::uint64_t bits);
  void read_member_header(Inflated& out);
  void read_block_header(Inflated& out);
  void read_coded(Inflated& out, std::size_t content);
  void read_stored(Inflated& out);

  const File& file_;
  std::uint64_t file_size_;
  Buffer<char> window_;
  std::uint64_t window_at_ = 0;
  std::uint64_t position_ = 0;
  Next next_ = Next::member;
  Next after_block_ = Next::block;
  std::uint32_t stored_size_ = 0;
  std::uint64_t blocks_ = 0;
  TokenDecoder decoder_;
};

}  // namespace headroom::cache
