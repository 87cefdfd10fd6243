#include "store/cache/codec/inflater.h"

#include <cstring>

namespace headroom::cache {
namespace {

constexpr std::size_t kInputWindow = 1 << 20;
/// More than a stored block, and the bound on a member's header and on bytes after the last member.
constexpr std::size_t kLeastInput = 128 << 10;
/// The decoding loop reads and writes whole words, a little past what it needs.
constexpr std::size_t kSlack = WordReader::kSlack;
/// Each block costs a table, so a file of tiny blocks is not worth the time.
constexpr std::uint64_t kLeastAverageBlock = 64;
constexpr std::uint64_t kFreeBlocks = 16384;

/// May write up to 15 bytes too many.
void copy_match(char* to, std::size_t distance, std::size_t length) {
  constexpr std::size_t kStride = 16;
  const char* from = to - distance;
  if (distance >= kStride) [[likely]] {
    for (std::size_t i = 0; i < length; i += kStride) std::memcpy(to + i, from + i, kStride);
  } else if (distance == 1) {
    std::memset(to, *from, length);
  } else {
    for (std::size_t i = 0; i < length; ++i) to[i] = from[i];
  }
}

}  // namespace

bool Inflater::inflate(Inflated& out, std::size_t content, std::size_t stretches) {
  while (next_ != Next::nothing && out.content.size() < content && out.stretches.size() < stretches) {
    if (next_ == Next::member) {
      read_member_header(out);
    } else if (next_ == Next::block) {
      read_block_header(out);
    } else if (next_ == Next::coded_tokens) {
      read_coded(out, content);
    } else if (next_ == Next::stored_tokens) {
      read_stored(out);
    } else {
      keep(out, Stretch::Kind::verbatim, -position_ % 8 + 64);
      next_ = Next::member;
    }
  }
  return next_ != Next::nothing;
}

std::string_view Inflater::input() {
  const std::uint64_t at = position_ / 8;
  const std::uint64_t window_end = window_at_ + window_.size();
  if (at + kLeastInput > window_end && window_end < file_size_) {
    window_.clear();
    char* const start = window_.room(kInputWindow + kSlack);
    const std::size_t wanted = std::min<std::uint64_t>(kInputWindow, file_size_ - at);
    if (read_at(file_.fd(), file_.path().native(), at, {start, wanted}) != wanted) throw malformed("the file shrank");
    std::fill_n(start + wanted, kSlack, 0);
    window_.end_at(start + wanted);
    window_at_ = at;
  }
  return view(window_).substr(at - window_at_);
}

void Inflater::keep(Inflated& out, Stretch::Kind kind, std::uint64_t bits) {
  BitString kept = take_bits({input(), position_ % 8}, static_cast<std::uint32_t>(bits));
  position_ += bits;
  out.stretches.push_back({.kind = kind, .bits = std::move(kept), .tokens_at = position_});
}

void Inflater::read_member_header(Inflated& out) {
  const std::string_view start = input().substr(0, kLeastInput);
  if (is_gzip(start)) {
    const std::optional<std::size_t> size = gzip_header_size(start);
    if (!size) throw malformed("a gzip header is cut short");
    keep(out, Stretch::Kind::verbatim, *size * 8);
    next_ = Next::block;
    return;
  }
  if (start.size() == kLeastInput) throw malformed("much else follows the gzip stream");
  keep(out, Stretch::Kind::verbatim, start.size() * 8);
  next_ = Next::nothing;
}

void Inflater::read_block_header(Inflated& out) {
  if (++blocks_ > kFreeBlocks + position_ / 8 / kLeastAverageBlock) throw malformed("its deflate blocks are tiny");
  BitReader bits{input(), position_ % 8};
  const BlockHeader header = take_block_header(bits);
  keep(out, Stretch::Kind::header, bits.position - position_ % 8);
  after_block_ = header.last ? Next::trailer : Next::block;
  if (header.stored) {
    keep(out, Stretch::Kind::verbatim, -position_ % 8 + 32);
    const BitString& kept = out.stretches.back().bits;
    stored_size_ = BitReader{kept.bytes, kept.count - 32}.take(16);
    next_ = Next::stored_tokens;
  } else {
    decoder_.begin(header);
    next_ = Next::coded_tokens;
  }
}

void Inflater::read_stored(Inflated& out) {
  const std::string_view bytes = Fields{input()}.bytes(stored_size_);
  out.content.append(bytes);
  const auto as_token = [](char byte) -> Token { return static_cast<unsigned char>(byte); };
  out.tokens.end_at(std::transform(bytes.begin(), bytes.end(), out.tokens.room(bytes.size()), as_token));
  out.stretches.back().tokens += stored_size_;
  position_ += bytes.size() * 8;
  next_ = after_block_;
}

void Inflater::read_coded(Inflated& out, std::size_t content) {
  const std::string_view bytes = input();
  // Short of the file's end, the loop has to stop before it takes the zeros after the window for input.
  const bool is_last_window = window_at_ + window_.size() == file_size_;
  const char* const input_end = bytes.data() + bytes.size() + 16 - (is_last_window ? 0 : kSlack);
  const std::size_t wanted = std::min(content - out.content.size(), kInputWindow);
  char* to = out.content.room(wanted + kLongestMatch + kSlack);
  const char* const history = out.content.data();
  const char* const output_end = to + wanted;
  Token* const first_token = out.tokens.room(wanted);
  Token* token = first_token;
  WordReader reader{bytes.data(), static_cast<unsigned>(position_ % 8)};

  const std::optional<unsigned> end_bits = decoder_.decode(
      reader, [&] { return to < output_end && reader.next() < input_end; },
      [&](std::uint16_t byte) {
        *to++ = static_cast<char>(byte);
        *token++ = byte;
      },
      [&](std::uint32_t length, std::uint32_t distance, bool odd) {
        // A token would not tell the odd spelling from the usual one.
        if (distance > to - history || odd) throw malformed("the deflate stream has an odd match");
        copy_match(to, distance, length);
        to += length;
        *token++ = match_token(length, distance);
      });
  if (!end_bits) throw malformed("the deflate stream has an unknown code");

  position_ += reader.consumed() - position_ % 8;
  if (position_ > file_size_ * 8) throw malformed("the deflate stream is cut short");
  out.content.end_at(to);
  out.tokens.end_at(token);
  out.stretches.back().tokens += static_cast<std::uint32_t>(token - first_token);
  if (*end_bits == 0) return;
  keep(out, Stretch::Kind::verbatim, *end_bits);
  next_ = after_block_;
}

}  // namespace headroom::cache
