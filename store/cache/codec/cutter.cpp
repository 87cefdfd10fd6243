#include "store/cache/codec/cutter.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/text.h"

namespace headroom::cache {
namespace {

/// A smaller file costs less in every recipe than its name would.
constexpr std::uint64_t kSmallestFile = 128;
/// A large file is cut no sooner than this after the last cut, and then where the hash has `kCutBits` leading zeros.
constexpr std::uint64_t kSmallestCut = 64 << 10;
constexpr unsigned kCutBits = 15;
constexpr std::uint64_t kEndless = UINT64_MAX;

/// The gear hash's number for each byte, from SplitMix64. Other numbers would cut elsewhere, and share nothing with the
/// pieces that a cache already has.
constexpr std::array<std::uint64_t, 256> kGear = [] {
  std::array<std::uint64_t, 256> gear{};
  std::uint64_t state = 0;
  for (std::uint64_t& value : gear) {
    value = state += 0x9e3779b97f4a7c15;
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
    value = (value ^ value >> 27) * 0x94d049bb133111eb;
    value ^= value >> 31;
  }
  return gear;
}();

/// Octal digits, or GNU's big-endian bytes after a marker.
std::optional<std::uint64_t> number_in(std::string_view field) {
  if (field.front() == '\x80') {
    std::uint64_t number = 0;
    for (const char byte : field.substr(field.size() - 7)) number = number << 8 | static_cast<unsigned char>(byte);
    return number;
  }
  const std::string_view digits = trim(field.substr(0, field.find('\0')));
  return digits.empty() ? 0 : parse_unsigned(digits, 8);
}

}  // namespace

bool is_tar_header(std::string_view block) {
  if (block.size() < kTarBlock) return false;
  const std::string_view stated = block.substr(148, 8);
  std::uint64_t sum = stated.size() * ' ';
  for (const char byte : block.substr(0, kTarBlock)) sum += static_cast<unsigned char>(byte);
  for (const char byte : stated) sum -= static_cast<unsigned char>(byte);
  return number_in(stated) == sum;
}

void Cutter::add(std::string_view content, std::vector<Extent>& pieces) {
  while (!content.empty()) {
    std::size_t taken = 0;
    if (file_left_ > 0) {
      taken = add_to_file(content, pieces);
    } else if (skip_ > 0) {
      taken = std::min<std::uint64_t>(skip_, content.size());
      skip_ -= taken;
      position_ += taken;
    } else {
      taken = std::min(kTarBlock - header_.size(), content.size());
      header_ += content.substr(0, taken);
      position_ += taken;
      if (header_.size() == kTarBlock) read_header();
    }
    content.remove_prefix(taken);
  }
}

void Cutter::flush(std::vector<Extent>& pieces) {
  if (file_left_ > 0 && piece_begin_ < position_) pieces.push_back({piece_begin_, position_});
  piece_begin_ = position_;
  hash_ = 0;
}

void Cutter::read_header() {
  const std::string block = std::exchange(header_, {});
  piece_begin_ = position_;
  hash_ = 0;
  bool is_file = true;
  if (in_sparse_map_) {
    in_sparse_map_ = block[504] != 0;
  } else if (block.find_first_not_of('\0') == std::string::npos) {
    return;
  } else if (const auto size = number_in(std::string_view{block}.substr(124, 12)); size && is_tar_header(block)) {
    const char type = block[156];
    entry_size_ = type >= '1' && type <= '6' ? 0 : *size;  // Links, devices and folders have no data.
    is_file = std::string_view{"xgLK"}.find(type) == std::string_view::npos;  // Those describe the next entry.
    in_sparse_map_ = type == 'S' && block[482] != 0;
  } else {
    file_left_ = kEndless;
    return;
  }
  if (in_sparse_map_) return;
  file_left_ = is_file && entry_size_ >= kSmallestFile ? entry_size_ : 0;
  skip_ = entry_size_ - file_left_ + -entry_size_ % kTarBlock;
}

std::size_t Cutter::add_to_file(std::string_view content, std::vector<Extent>& pieces) {
  const std::uint64_t so_far = position_ - piece_begin_;
  const std::size_t most = std::min<std::uint64_t>({content.size(), file_left_, kLargestPiece - so_far});
  std::size_t taken = std::min<std::uint64_t>(excess(kSmallestCut, so_far), most);
  std::uint64_t hash = hash_;
  bool found = false;
  while (taken < most && !found) {
    hash = hash * 2 + kGear[static_cast<unsigned char>(content[taken++])];
    found = hash >> (64 - kCutBits) == 0;
  }
  hash_ = hash;
  position_ += taken;
  if (found || taken == file_left_ || so_far + taken == kLargestPiece) flush(pieces);
  file_left_ -= taken;
  return taken;
}

}  // namespace headroom::cache
