#include "core/sources/bolt.h"

#include <algorithm>
#include <set>

#include "base/fields.h"
#include "base/text.h"
#include "tests/fuzz/target.h"

namespace headroom::fuzz {
namespace {

constexpr std::size_t kPage = 512;
constexpr std::size_t kMetaAt = 16;
constexpr std::size_t kMetaSize = 56;

struct Element {
  std::string key;
  std::string value;
  bool is_bucket = false;
  std::uint64_t child = 0;  ///< In a branch.
};

std::string page_of(const std::vector<Element>& elements, bool is_leaf = true) {
  std::string page(8, '\0');
  put_fixed(page, is_leaf ? 2 : 1, 2);
  put_fixed(page, elements.size(), 2);
  std::size_t length = 16;
  for (const Element& element : elements) length += 16 + element.key.size() + element.value.size();
  put_fixed(page, (length - 1) / kPage, 4);  // How many pages it overflows into.
  std::string data;
  std::size_t left = elements.size();
  for (const Element& element : elements) {
    if (is_leaf) put_fixed(page, element.is_bucket ? 1 : 0, 4);
    put_fixed(page, 16 * left-- + data.size(), 4);
    put_fixed(page, element.key.size(), 4);
    put_fixed(page, is_leaf ? element.value.size() : element.child, is_leaf ? 4 : 8);
    data += element.key + element.value;
  }
  return page + data;
}

/// Mends the checksums of both meta pages, without which no mutated one would be read.
std::string with_checksums(std::string file) {
  for (const std::size_t at : {kMetaAt, kPage + kMetaAt}) {
    if (file.size() < at + kMetaSize + 8) break;
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : file.substr(at, kMetaSize)) hash = (hash ^ byte) * 0x100000001b3;
    std::string field;
    put_fixed(field, hash, 8);
    file.replace(at + kMetaSize, 8, field);
  }
  return file;
}

/// Its bucket "keys" has a branch over leaves of three keys, each with itself as its value. "small" has no page.
std::string database_of(const std::set<std::string_view>& keys) {
  std::string pages;
  const auto add = [&](const std::string& page) {
    const std::uint64_t id = 2 + pages.size() / kPage;
    pages += page + std::string(-page.size() % kPage, '\0');
    return id;
  };
  std::vector<Element> branch;
  std::vector<Element> leaf;
  for (const std::string_view key : keys) {
    leaf.push_back({std::string{key}, std::string{key}});
    if (leaf.size() < 3 && key != *keys.rbegin()) continue;
    branch.push_back({.key = leaf.front().key, .child = add(page_of(leaf))});
    leaf.clear();
  }
  std::string bucket;
  put_fixed(bucket, add(page_of(branch, false)), 8);
  const std::uint64_t root = add(page_of(
      {{"keys", bucket + std::string(8, '\0'), true}, {"small", std::string(16, '\0') + page_of({{"a", "b"}}), true}}));
  std::string file;
  for (const std::uint64_t transaction : {1, 2}) {
    file.append(kMetaAt, '\0');
    for (const std::uint64_t field : {0xED0CDAEDUL, 2UL, kPage, 0UL}) put_fixed(file, field, 4);
    for (const std::uint64_t field : {root, 0UL, 0UL, 2 + pages.size() / kPage, transaction}) put_fixed(file, field, 8);
    file.resize(transaction * kPage);
  }
  return with_checksums(file + pages);
}

/// Buckets may contain each other, so `left` bounds the walk, as the fixed paths of real readers do.
void walk(const BoltBucket& bucket, int& left) {
  const std::vector<BoltBucket::Entry> entries = bucket.entries();
  for (const BoltBucket::Entry& entry : entries) {
    if (--left < 0) return;
    const std::string_view found = bucket.value(entry.key);
    const auto is_found = [&](const auto& other) { return other.key == entry.key && other.value == found; };
    require(found.empty() || std::ranges::any_of(entries, is_found), "what a search finds is among the entries");
    decode_uvarint(entry.value);
    decode_go_time(entry.value);
    walk(entry.bucket, left);
  }
}

void round_trip(std::string_view words) {
  const std::vector<std::string_view> listed = split(words, '\0');
  const std::set<std::string_view> keys{listed.begin(), listed.end()};
  const BoltFile file{database_of(keys), "written"};
  const BoltBucket bucket = file.root()["keys"];
  require(std::ranges::equal(bucket.entries(), keys, {}, &BoltBucket::Entry::key), "all keys are listed in order");
  for (const std::string_view key : keys) require(bucket.value(key) == key, "each key is found");
}

bool run(std::string_view input) {
  round_trip(input.substr(0, 200));
  const auto read = [&] {
    const BoltFile file{with_checksums(std::string{input}), "input"};
    int left = 100;
    walk(file.root(), left);
    return true;
  };
  return unless_refused(ErrorKind::corrupt, read).has_value();
}

}  // namespace

Target bolt() {
  constexpr std::string_view kGoTime{"\x01\0\0\0\x0e\xdd\0\0\0\0\0\0\x01\xff\xff", 15};
  return {{database_of({}), database_of({"id", kGoTime}), database_of({"a", "b", "c", "d", "e", "f", "\x80\x01"})},
          run};
}

}  // namespace headroom::fuzz
