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

/// A folder that is still to be read.
struct Pending {
  std::string prefix;  ///< Its path with a closing slash, or empty for the context itself.
  IgnoreRules::Verdict ignored;
  std::optional<std::size_t> source_end;  ///< Where it is or lies in what the source names: the length of that prefix.
  IgnoreRules::Verdict excluded;
};

/// Adds what one source names, and returns whether there was anything.
bool gather(const LocalFiles& files, const IgnoreRules& rules, const std::string& source, Entries& entries) {
  const PathPattern pattern = files.by_rules ? PathPattern::of_rule(source) : PathPattern::of_source(source);
  const IgnoreRules excludes{files.excludes};
  bool found = pattern.is_root();
  std::vector<Pending> pending{{.source_end = pattern.is_root() ? std::optional<std::size_t>{0} : std::nullopt}};
  while (!pending.empty()) {
    const Pending folder = std::move(pending.back());
    pending.pop_back();
    std::error_code unreadable;
    for (const fs::directory_entry& item : fs::directory_iterator{files.folder / folder.prefix, unreadable}) {
      const std::string path = folder.prefix + item.path().filename().native();
      Entry entry{.named = !folder.source_end && pattern.matches(path)};
      const bool covered = entry.named || folder.source_end;
      // A symlink is followed only where the source names it, or spells out a way through it.
      const auto describe = entry.named || pattern.leads_through(path) ? ::stat : ::lstat;
      if ((!covered && !pattern.reaches_into(path)) || describe(item.path().c_str(), &entry.status) != 0) continue;
      Pending inner{path + "/", rules.judge(path, folder.ignored), entry.named ? path.size() + 1 : folder.source_end};
      const bool is_folder = S_ISDIR(entry.status.st_mode);
      if (covered && !(entry.named && is_folder))
        inner.excluded = excludes.judge(path.substr(folder.source_end.value_or(folder.prefix.size())), folder.excluded);
      found |= covered && !inner.ignored.left_out;
      if (covered && !inner.ignored.left_out && !inner.excluded.left_out) entries.emplace(item.path(), entry);
      if (is_folder && (!inner.ignored.left_out || rules.may_keep_below(path))) pending.push_back(std::move(inner));
    }
  }
  return found;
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
    const IgnoreRules rules = IgnoreRules::parse(read_build_file(files.ignore_file).value_or(""), files.ignore_file);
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
    key += join({files.folder, files.ignore_file, join(files.patterns, "\n"), join(files.excludes, "\n"),
                 files.by_rules ? "rules" : "sources", ""},
                "\n\n");
  const auto found = known_.find(key);
  return found != known_.end() ? found->second : known_[key] = measure_anew(sets);
}

}  // namespace headroom
