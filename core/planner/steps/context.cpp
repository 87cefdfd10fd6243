#include "core/planner/steps/context.h"

#include <algorithm>

#include "base/error.h"
#include "base/folder.h"
#include "base/text.h"
#include "oci/dockerignore.h"

namespace headroom {
namespace {

namespace fs = std::filesystem;

constexpr Bytes kBlock = kib(4);
constexpr std::uint64_t kSamples = 48;
constexpr Bytes kSample = kib(64);

struct Entry {
  struct stat status {};
  bool named = false;  ///< By a source itself, rather than found in a folder that one names.
};

using Entries = std::map<Path, Entry>;

/// Adds what one source names, and returns whether there was anything.
bool gather(const LocalFiles& files, const IgnoreRules& rules, const std::string& source, Entries& entries) {
  const PathPattern pattern{source};
  bool found = false;
  std::vector<std::string> pending{""};
  while (!pending.empty()) {
    const std::string folder = std::move(pending.back());
    pending.pop_back();
    std::error_code unreadable;
    for (const fs::directory_entry& item : fs::directory_iterator{files.folder / folder, unreadable}) {
      const std::string path = folder + item.path().filename().native();
      const bool covered = pattern.covers(path);
      Entry entry{.named = folder.empty() ? !pattern.covers("") : !pattern.covers(folder)};
      // A symlink is followed only on the way to what the source names.
      const auto describe = entry.named ? ::stat : ::lstat;
      if ((!covered && !pattern.reaches_into(path)) || describe(item.path().c_str(), &entry.status) != 0) continue;
      const bool ignored = rules.ignores(path);
      const bool endless = entry.named && source.find("**") != std::string::npos && item.is_symlink(unreadable);
      if (S_ISDIR(entry.status.st_mode) && !endless && (!ignored || rules.may_keep_below(path)))
        pending.push_back(path + "/");
      if (ignored || !covered) continue;
      entries.emplace(item.path(), entry);
      found = true;
    }
  }
  return found || pattern.covers("");
}

Bytes length_of(const Entry& entry) {
  return {S_ISREG(entry.status.st_mode) ? static_cast<std::uint64_t>(entry.status.st_size) : 0};
}

std::optional<Fd> open_regular(const Path& path) {
  std::error_code ignored;
  const Path real = fs::canonical(path, ignored);
  if (::access(real.c_str(), R_OK) != 0) return std::nullopt;
  const std::optional<Folder> folder = Folder::open(real.parent_path());
  return folder ? folder->open_file(real.filename().native()) : std::nullopt;
}

/// Compresses payloads from evenly spaced places among all the files' bytes.
Bytes compressed_size(const Entries& entries, Bytes total) {
  const std::uint64_t stride = std::max<std::uint64_t>(total.count / kSamples, 1);
  std::uint64_t next = stride / 2;
  std::uint64_t passed = 0;
  double shares = 0;
  double samples = 0;
  for (const auto& [path, entry] : entries) {
    const std::uint64_t length = length_of(entry).count;
    for (; next < passed + length; next += stride) {
      std::string payload(kSample.count, '\0');
      const std::optional<Fd> file = open_regular(path);
      payload.resize(
          file ? read_at(*file, path.native(), std::min(next - passed, excess(length, kSample.count)), payload) : 0);
      shares += compressed_share(payload);
      samples += 1;
    }
    passed += length;
  }
  constexpr std::uint64_t kHeaderCost = 40;
  return total.scaled(samples > 0 ? shares / samples : 1) + Bytes{kHeaderCost} * entries.size();
}

void add_archive(const Path& path, Bytes length, ContextSize& size) {
  const std::string name = path.filename();
  if (name.find(".tar") == std::string::npos && !name.ends_with(".tgz") && !name.ends_with(".txz")) return;
  if (const std::optional<Fd> file = open_regular(path)) {
    size.archives += length;
    size.archives_unpacked += probe_file(*file, path, length).on_disk;
  }
}

ContextSize measure_anew(const std::vector<LocalFiles>& sets) {
  ContextSize size;
  Entries entries;
  for (const LocalFiles& files : sets) {
    const IgnoreRules rules{read_build_file(files.ignore_file).value_or("")};
    for (const std::string& source : files.patterns) {
      const bool found = gather(files, rules, source, entries);
      if (!found && source.find_first_of("*?[") == std::string::npos) size.missing.push_back(source);
    }
  }
  Bytes total;
  for (const auto& [path, entry] : entries) {
    const Bytes length = length_of(entry);
    const std::uint64_t blocks = S_ISDIR(entry.status.st_mode) ? 1 : (length.count + kBlock.count - 1) / kBlock.count;
    size.on_disk += Space{kBlock * blocks, 1};
    size.changed = std::max(size.changed, changed_at(entry.status));
    total += length;
    if (entry.named) add_archive(path, length, size);
  }
  size.compressed = compressed_size(entries, total);
  return size;
}

}  // namespace

std::optional<std::string> read_build_file(const Path& path) {
  std::optional<std::string> text = read_file(path, mib(16));
  if (!text || text->find('\n') != std::string::npos || split(*text, '\r').size() < 2) return text;
  throw Error{ErrorKind::usage, "the lines of " + path.native() + " end in CR alone, so a builder reads them as one",
              Hint{"save it with LF or CRLF"}};
}

const ContextSize& Contexts::measure(const std::vector<LocalFiles>& sets) {
  std::string key;
  for (const LocalFiles& files : sets)
    key += join({files.folder, files.ignore_file, join(files.patterns, "\n"), ""}, "\n\n");
  const auto found = known_.find(key);
  return found != known_.end() ? found->second : known_[key] = measure_anew(sets);
}

}  // namespace headroom
