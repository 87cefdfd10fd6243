#include "core/sources/bolt.h"

#include <fmt/core.h>

#include <cstring>

#include "base/error.h"
#include "base/fields.h"

// A page starts with its id (8 bytes), flags (2), number of elements (2) and overflow (4); 16-byte elements follow.
// Pages 0 and 1 are meta pages, of which the valid one with the higher transaction id counts. Numbers are in the
// machine's byte order.

namespace headroom {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kPageHeader = 16;
constexpr std::size_t kElement = 16;
constexpr std::size_t kBucketHeader = 16;
constexpr std::size_t kMetaChecksummed = 56;
constexpr std::uint32_t kMagic = 0xED0CDAED;
constexpr std::uint16_t kBranchPage = 1;
constexpr std::uint16_t kLeafPage = 2;
constexpr std::uint32_t kBucketElement = 1;
constexpr int kDeepest = 32;
constexpr Bytes kLargestPage = kib(64);
constexpr Bytes kLargestFile = gib(2);

/// The caller has checked the bounds.
template <typename Number>
Number load(std::string_view bytes, std::size_t offset) {
  Number number{};
  std::memcpy(&number, bytes.data() + offset, sizeof number);
  return number;
}

struct Meta {
  std::uint64_t page_size;
  std::uint64_t root_page;
  std::uint64_t pages;
  std::uint64_t transaction;
};

std::optional<Meta> meta_at(std::string_view file, std::size_t offset) {
  if (file.size() < offset + kPageHeader + kMetaChecksummed + 8) return std::nullopt;
  const std::string_view meta = file.substr(offset + kPageHeader);
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char byte : meta.substr(0, kMetaChecksummed)) {
    hash = (hash ^ static_cast<unsigned char>(byte)) * 0x100000001b3;
  }
  if (load<std::uint32_t>(meta, 0) != kMagic || load<std::uint32_t>(meta, 4) != 2) return std::nullopt;
  if (load<std::uint64_t>(meta, kMetaChecksummed) != hash || load<std::uint32_t>(meta, 8) < 512) return std::nullopt;
  return Meta{load<std::uint32_t>(meta, 8), load<std::uint64_t>(meta, 16), load<std::uint64_t>(meta, 40),
              load<std::uint64_t>(meta, 48)};
}

std::optional<Meta> newest_meta(std::string_view file) {
  const std::optional<Meta> first = meta_at(file, 0);
  const std::optional<Meta> second = meta_at(file, first ? first->page_size : ::sysconf(_SC_PAGESIZE));
  return !first || (second && second->transaction > first->transaction) ? second : first;
}

bool is_node(std::string_view page) {
  return page.size() >= kPageHeader &&
         (load<std::uint16_t>(page, 8) == kLeafPage || load<std::uint16_t>(page, 8) == kBranchPage);
}

/// A page up to the end of its last key or value.
std::string_view used_part(std::string_view page) {
  if (!is_node(page)) return page.substr(0, kPageHeader);
  const bool leaf = load<std::uint16_t>(page, 8) == kLeafPage;
  const std::size_t elements_end = kPageHeader + load<std::uint16_t>(page, 10) * kElement;
  if (elements_end > page.size()) return page;
  std::uint64_t end = elements_end;
  for (std::size_t at = kPageHeader; at < elements_end; at += kElement) {
    const auto field = [&](std::size_t i) -> std::uint64_t { return load<std::uint32_t>(page, at + 4 * i); };
    end = std::max(end, at + (leaf ? field(1) + field(2) + field(3) : field(0) + field(1)));
  }
  return page.substr(0, end);
}

}  // namespace

/// Visits the leaves under a page: all of them, or only the one that could hold `wanted`.
struct BoltBucket::Walk {
  const BoltFile& file;
  std::optional<std::string_view> wanted;
  std::vector<Entry> found;
  /// No sound tree has more elements than fit the file; one with a loop would.
  std::size_t budget = file.bytes_.size() / kElement;

  std::string_view slice(std::string_view page, std::uint64_t offset, std::uint64_t length) const {
    if (offset > page.size() || length > page.size() - offset) file.fail("a page points past the end of the file");
    return page.substr(offset, length);
  }

  void visit(std::string_view page, int depth) {
    const std::string_view header = slice(page, 0, kPageHeader);
    const auto flags = load<std::uint16_t>(header, 8);
    const std::size_t count = load<std::uint16_t>(header, 10);
    if (depth > kDeepest || count > budget) file.fail("its pages form a loop");
    budget -= count;
    slice(page, kPageHeader, count * kElement);
    if (flags == kLeafPage) return visit_leaf(page, count);
    if (flags != kBranchPage) file.fail("a page is of the wrong type");

    const auto key_at = [&](std::size_t i) {
      const std::size_t at = kPageHeader + i * kElement;
      return slice(page, at + load<std::uint32_t>(page, at), load<std::uint32_t>(page, at + 4));
    };
    for (std::size_t i = 0; i < count; ++i) {
      if (wanted && i + 1 < count && key_at(i + 1) <= *wanted) continue;
      visit(file.page(load<std::uint64_t>(page, kPageHeader + i * kElement + 8)), depth + 1);
      if (wanted) return;
    }
  }

  void visit_leaf(std::string_view page, std::size_t count) {
    for (std::size_t at = kPageHeader; at < kPageHeader + count * kElement; at += kElement) {
      const std::size_t start = at + load<std::uint32_t>(page, at + 4);
      Entry entry{.key = slice(page, start, load<std::uint32_t>(page, at + 8))};
      if (wanted && entry.key != *wanted) continue;
      const std::string_view value = slice(page, start + entry.key.size(), load<std::uint32_t>(page, at + 12));
      if ((load<std::uint32_t>(page, at) & kBucketElement) == 0) {
        entry.value = value;
      } else {
        // A small bucket has no page of its own, and follows its header.
        const auto root = load<std::uint64_t>(slice(value, 0, kBucketHeader), 0);
        entry.bucket.file_ = &file;
        entry.bucket.root_ = root == 0 ? value.substr(kBucketHeader) : file.page(root);
      }
      found.push_back(entry);
    }
  }

  static std::vector<Entry> run(const BoltBucket& bucket, std::optional<std::string_view> wanted) {
    if (!bucket.exists()) return {};
    Walk walk{*bucket.file_, wanted};
    walk.visit(bucket.root_, 0);
    return std::move(walk.found);
  }
};

std::vector<BoltBucket::Entry> BoltBucket::entries() const { return Walk::run(*this, std::nullopt); }

BoltBucket BoltBucket::operator[](std::string_view key) const {
  const std::vector<Entry> found = Walk::run(*this, key);
  return found.empty() ? BoltBucket{} : found.front().bucket;
}

std::string_view BoltBucket::value(std::string_view key) const {
  const std::vector<Entry> found = Walk::run(*this, key);
  return found.empty() ? std::string_view{} : found.front().value;
}

BoltFile::BoltFile(std::string_view bytes, std::string name) : name_{std::move(name)} {
  copy([&](std::uint64_t offset, Bytes length) { return bytes.substr(std::min(offset, bytes.size()), length.count); });
}

BoltFile::BoltFile(const Folder& folder, std::string_view relative) : name_{folder.path() / relative} {
  const std::optional<Fd> file = folder.open_file(relative);
  if (!file) return;
  // Memory that is reserved and never written costs nothing, while a string that grows is there twice for a moment.
  bytes_.reserve(std::clamp<off_t>(::lseek(file->get(), 0, SEEK_END), 0, kLargestFile.count));
  std::string buffer;
  const Reader read = [&](std::uint64_t offset, Bytes length) {
    buffer.resize(length.count);
    return std::string_view{buffer.data(), read_at(*file, name_, offset, buffer)};
  };
  for (const Stopwatch tried; !copy(read); sleep_for(5ms)) {
    if (tried.elapsed() >= 10s) {
      throw Error{ErrorKind::unreachable, fmt::format("{} changes faster than it can be read", name_),
                  Hint{"try again when the engine is less busy"}};
    }
  }
}

bool BoltFile::copy(const Reader& read) {
  const std::string_view start = read(0, kLargestPage + kib(1));
  if (start.empty()) return true;  // It is being made.
  const std::optional<Meta> meta = newest_meta(start);
  if (!meta || meta->page_size > kLargestPage.count) fail("it has no valid meta page");
  if (meta->pages > kLargestFile.count / meta->page_size) {
    throw Error{ErrorKind::corrupt, fmt::format("{} is larger than the limit of {}", name_, to_string(kLargestFile))};
  }
  bytes_.clear();
  starts_.clear();
  root_page_ = meta->root_page;
  std::uint64_t whole_until = 0;
  for (std::string_view chunk; starts_.size() < meta->pages;) {
    const std::uint64_t id = starts_.size();
    if (chunk.size() < meta->page_size) chunk = read(id * meta->page_size, mib(1));
    const std::string_view page = chunk.substr(0, meta->page_size);
    if (page.empty()) break;
    chunk.remove_prefix(page.size());
    // A free or overflow page may only look like a node. That keeps more than is needed, never less.
    if (is_node(page) && load<std::uint32_t>(page, 12) > 0)
      whole_until = std::max(whole_until, id + 1 + load<std::uint32_t>(page, 12));
    starts_.push_back(bytes_.size());
    bytes_ += id < whole_until ? page : used_part(page);
  }
  // A transaction's pages are reused only after a later one has committed, so an unchanged id means a whole copy.
  const std::optional<Meta> after = newest_meta(read(0, kLargestPage + kib(1)));
  return after && after->transaction == meta->transaction;
}

BoltBucket BoltFile::root() const {
  BoltBucket bucket;
  if (bytes_.empty()) return bucket;
  bucket.file_ = this;
  bucket.root_ = page(root_page_);
  return bucket;
}

std::string_view BoltFile::page(std::uint64_t id) const {
  if (id >= starts_.size()) fail("a page lies past the end of the file");
  return std::string_view{bytes_}.substr(starts_[id]);
}

void BoltFile::fail(std::string_view cause) const {
  throw Error{ErrorKind::corrupt, fmt::format("cannot read {} as a bolt database: {}", name_, cause)};
}

std::optional<std::uint64_t> decode_uvarint(std::string_view bytes) { return take_number(bytes); }

std::optional<TimePoint> decode_go_time(std::string_view bytes) {
  // A version, then big-endian seconds since the year 1 and nanoseconds, then the zone.
  constexpr std::uint64_t kUnixEpoch = 62'135'596'800;
  constexpr std::uint64_t kLatest = kUnixEpoch + 7'000'000'000;
  if (bytes.size() < 15) return std::nullopt;
  const std::uint64_t seconds = be64toh(load<std::uint64_t>(bytes, 1));
  if (seconds < kUnixEpoch || seconds > kLatest) return std::nullopt;
  return TimePoint{std::chrono::seconds{seconds - kUnixEpoch} + Duration{be32toh(load<std::uint32_t>(bytes, 9))}};
}

}  // namespace headroom
