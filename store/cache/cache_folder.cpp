#include "store/cache/cache_folder.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/log.h"
#include "base/text.h"

namespace headroom::cache {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kFormatName = "headroom cache ";
constexpr std::uint64_t kFormat = 1;
constexpr std::array<std::string_view, 8> kFolders{"locks",   "staging", "repositories", "pending",
                                                   "recipes", "whole",   "packs",        "uploads"};
constexpr std::array<std::string_view, 5> kLocks{"index", "names", "names-queue", "packs", "packs-queue"};

}  // namespace

bool CacheFolder::exists() const {
  if (exists_) return true;
  const Path file = path_ / "format";
  const std::optional<std::string> text = read_file(file, kib(4));
  if (!text) return false;
  const std::optional<std::uint64_t> format =
      text->starts_with(kFormatName) ? parse_unsigned(trim(text->substr(kFormatName.size()))) : std::nullopt;
  if (!format) {
    throw Error{ErrorKind::corrupt, fmt::format("{} does not name a format of headroom's cache", file.native()),
                Hint{"if this folder is the cache, delete that file and run headroom cache verify --repair"}};
  }
  if (*format > kFormat) {
    throw Error{ErrorKind::usage,
                fmt::format("{} has format {}, and this headroom reads up to {}", path_.native(), *format, kFormat),
                Hint{"it was left untouched; use the newer headroom that wrote it, or another --state folder"}};
  }
  return exists_ = true;
}

void CacheFolder::make() const {
  if (exists()) return;
  // Collection deletes what it does not know in these folders, so they must not be somebody else's.
  const std::vector<std::string> found = names_in(path_);
  if (!status_of(path_ / "locks") && std::ranges::any_of(found, [](auto& name) { return name != "lost+found"; })) {
    throw Error{ErrorKind::usage, fmt::format("{} is not empty, and is no cache of headroom's", path_.native()),
                Hint{"name an empty or new folder as path in [cache]"}};
  }
  mend();
  for (const std::string_view name : kLocks) lock_file(name);
  const File lock = lock_names(LockMode::shared);
  try {
    write(path_ / "format", fmt::format("{}{}\n", kFormatName, kFormat));
  } catch (const Error&) {
    if (names_in(repositories()).empty()) remove_entry(path_ / "format");  // Whoever finds it takes it for durable.
    throw;
  }
}

void CacheFolder::mend() const {
  make_folder(path_);
  for (const std::string_view folder : kFolders) make_folder(path_ / folder);
}

void CacheFolder::write(const Path& place, std::string_view content) const {
  make_folder(place.parent_path());
  StagedFile staged{staging()};
  staged.file().append(content);
  staged.commit(place);
}

File CacheFolder::lock_file(std::string_view name) const {
  const Path path = path_ / "locks" / name;
  if (std::optional<File> file = File::open(path)) return std::move(*file);
  make_folder(path.parent_path());
  return File::create(path);
}

File CacheFolder::lock_names(LockMode sharing) const {
  // The kernel lets shared holders pass one who waits for the whole. The queue makes them wait behind it.
  const File queue = lock_file("names-queue");
  queue.lock(LockMode::exclusive);
  File names = lock_file("names");
  names.lock(sharing);
  return names;
}

File CacheFolder::lock_packs(Duration patience, const std::stop_token& stop) const {
  const File queue = lock_file("packs-queue");
  queue.lock(LockMode::shared);
  File packs = lock_file("packs");
  bool announced = false;
  for (const Stopwatch waited; !packs.try_lock(LockMode::exclusive);) {
    if (waited.elapsed() > patience || !sleep_for(10ms, stop)) {
      throw Error{ErrorKind::unreachable, fmt::format("the cache in {} is busy", path_.native()),
                  Hint{"try again when the import, verification or collection has ended"}};
    }
    if (waited.elapsed() > 5s && !std::exchange(announced, true)) log::info("waiting for other work on the cache");
  }
  return packs;
}

std::optional<File> CacheFolder::try_lock_packs() const {
  File packs = lock_file("packs");
  if (packs_are_awaited() || !packs.try_lock(LockMode::exclusive)) return std::nullopt;
  return packs;
}

bool CacheFolder::packs_are_awaited() const { return !lock_file("packs-queue").try_lock(LockMode::exclusive); }

File CacheFolder::lock_index() const {
  File index = lock_file("index");
  index.lock(LockMode::exclusive);
  return index;
}

}  // namespace headroom::cache
