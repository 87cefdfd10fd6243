#include "core/planner/python/wheel.h"

#include <archive.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

constexpr std::uint64_t kBlock = 4096;
/// Holds the end records, and all of a small wheel's directory.
constexpr std::uint64_t kTail = 2048;
constexpr Bytes kLargestDirectory = mib(32);
constexpr Bytes kLargestMetadata = mib(4);
constexpr std::uint64_t kInZip64 = 0xffffffff;
/// A compiled module is about this much of its source, and a header.
constexpr double kBytecodeShare = 1.1;
constexpr std::uint64_t kBytecodeHeader = 300;

[[noreturn]] void refuse() { throw Error{ErrorKind::corrupt, "it is no whole wheel"}; }

std::string_view part(std::string_view data, std::uint64_t at, std::uint64_t length) {
  if (at > data.size() || length > data.size() - at) refuse();
  return data.substr(at, length);
}

std::uint64_t number(std::string_view data, std::uint64_t at, std::size_t width) {
  const std::string_view bytes = part(data, at, width);
  std::uint64_t value = 0;
  while (width-- > 0) value = value << 8 | static_cast<unsigned char>(bytes[width]);
  return value;
}

struct Entry {
  std::string_view name;
  std::uint64_t length = 0;
  std::uint64_t stored_length = 0;
  std::uint64_t offset = 0;
};

/// Takes one off the front of a zip directory.
Entry take_entry(std::string_view& directory) {
  if (!directory.starts_with("PK\1\2")) refuse();
  Entry entry{part(directory, 46, number(directory, 28, 2)), number(directory, 24, 4), number(directory, 20, 4),
              number(directory, 42, 4)};
  const std::string_view extras = part(directory, 46 + entry.name.size(), number(directory, 30, 2));
  for (std::size_t at = 0; at + 4 <= extras.size(); at += 4 + number(extras, at + 2, 2)) {
    std::size_t next = at + 4;
    for (std::uint64_t* field : {&entry.length, &entry.stored_length, &entry.offset}) {
      if (number(extras, at, 2) == 1 && *field == kInZip64) *field = number(extras, std::exchange(next, next + 8), 8);
    }
  }
  if (entry.length > gib(1024).count) refuse();
  directory.remove_prefix(part(directory, 0, 46 + entry.name.size() + extras.size() + number(directory, 32, 2)).size());
  return entry;
}

std::string read_directory(Bytes size, const ReadRange& read) {
  const std::uint64_t tail_start = excess(size.count, kTail);
  const std::string tail = read(tail_start, size.count - tail_start);
  const std::size_t end = tail.rfind("PK\5\6");
  if (end == std::string::npos) refuse();
  const std::size_t long_end = end >= 76 && tail.substr(end - 76, 4) == "PK\6\6" ? end - 76 : end;
  const std::uint64_t length = long_end == end ? number(tail, end + 12, 4) : number(tail, long_end + 40, 8);
  if (length > std::min(kLargestDirectory.count, tail_start + long_end)) refuse();
  if (length <= long_end) return tail.substr(long_end - length, length);
  return read(tail_start + long_end - length, length - long_end) + tail.substr(0, long_end);
}

std::string content_of(const Entry& entry, Bytes size, const ReadRange& read) {
  if (std::max(entry.length, entry.stored_length) > kLargestMetadata.count || entry.offset >= size.count) refuse();
  // The header before it has the name again, and extras of its own.
  const std::string stored =
      read(entry.offset, std::min(size.count - entry.offset, 30 + entry.name.size() + 128 + entry.stored_length));
  const std::unique_ptr<archive, decltype(&archive_read_free)> zip{archive_read_new(), archive_read_free};
  archive_read_support_format_zip_streamable(zip.get());
  archive_entry* header = nullptr;
  std::string content(entry.length, '\0');
  if (archive_read_open_memory(zip.get(), stored.data(), stored.size()) != ARCHIVE_OK ||
      archive_read_next_header(zip.get(), &header) < ARCHIVE_WARN ||
      std::cmp_not_equal(archive_read_data(zip.get(), content.data(), content.size()), content.size()))
    refuse();
  return content;
}

Space file_of(std::uint64_t length) { return {{(length + kBlock - 1) / kBlock * kBlock}, 1}; }

}  // namespace

std::vector<std::string> requirements_in(const std::string& metadata) {
  constexpr std::string_view kField = "requires-dist:";
  const std::string text = normalize_text(metadata);
  std::vector<std::string> requirements;
  for (const std::string_view line : split(std::string_view{text}.substr(0, text.find("\n\n")), '\n')) {
    if (to_lower(line.substr(0, kField.size())) == kField) requirements.emplace_back(trim(line.substr(kField.size())));
  }
  return requirements;
}

WheelContents read_wheel(Bytes size, const ReadRange& read, std::string metadata) {
  const std::string directory = read_directory(size, read);
  WheelContents wheel{.download = size};
  std::set<std::string_view> folders;
  std::set<std::string_view> with_modules;
  for (std::string_view rest = directory; !rest.empty();) {
    const Entry entry = take_entry(rest);
    const std::string_view folder = entry.name.substr(0, entry.name.rfind('/') + 1);
    for (std::string_view above = folder; above.size() > 1 && folders.insert(above).second;)
      above = above.substr(0, above.rfind('/', above.size() - 2) + 1);
    if (folder == entry.name) continue;
    wheel.files += file_of(entry.length);
    if (entry.name.ends_with(".py")) {
      wheel.bytecode += file_of(Bytes{entry.length}.scaled(kBytecodeShare).count + kBytecodeHeader);
      if (with_modules.insert(folder).second) wheel.bytecode += file_of(kBlock);
    }
    if (metadata.empty() && entry.name.ends_with(".dist-info/METADATA") && std::ranges::count(folder, '/') == 1)
      metadata = content_of(entry, size, read);
  }
  if (metadata.empty()) refuse();
  wheel.folders = folders.size();
  wheel.requirements = requirements_in(metadata);
  return wheel;
}

}  // namespace headroom
