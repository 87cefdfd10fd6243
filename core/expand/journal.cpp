#include "core/expand/journal.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>

#include <algorithm>

#include "base/json.h"

namespace headroom {
namespace {

constexpr std::int64_t kFormat = 1;
constexpr std::string_view kRootsLock = "roots.lock";

Json paths_json(const std::vector<Path>& paths) {
  return Json::array(paths, [](const Path& path) { return Json{path.native()}; });
}

std::vector<Path> paths_of(const Json& json) {
  const std::vector<std::string> texts = json.strings();
  if (texts.empty() || !std::ranges::all_of(texts, [](const std::string& text) { return text.starts_with('/'); }))
    throw Error{ErrorKind::corrupt, "it lacks its roots or its disks"};
  return {texts.begin(), texts.end()};
}

Fd open_folder(const Path& path) {
  Fd folder{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!folder) throw errno_error("open", path.native());
  return folder;
}

void sync_names(const Path& folder) {
  if (::fsync(open_folder(folder).get()) != 0) throw errno_error("sync", folder.native());
}

}  // namespace

Path Journal::file() const { return folder / "journal.json"; }

std::optional<Journal> Journal::read(const Path& folder) {
  Journal journal{folder};
  const std::optional<std::string> text = read_file(journal.file());
  if (!text) return std::nullopt;
  try {
    const Json json = Json::parse(*text, "its text");
    if (json["format"].integer() != kFormat) throw Error{ErrorKind::corrupt, "another release has written it"};
    const std::string data = json["data"].string();
    const std::string method = json["method"].string();
    if ((data != "pool" && data != "home") || (method != "join" && method != "move"))
      throw Error{ErrorKind::corrupt, "it does not say where the data is"};
    journal.method = method == "join" ? ExpandPlan::Method::join : ExpandPlan::Method::move;
    journal.roots = paths_of(json["roots"]);
    journal.disks = paths_of(json["disks"]);
    if (!json["keep_bytes"].is_null()) journal.keep = Amount{json["keep_bytes"].bytes().count};
    if (!json["keep_percent"].is_null()) journal.keep = Amount{.percent = json["keep_percent"].number()};
    journal.has_services = json["services"].boolean();
    journal.in_pool = data == "pool";
    journal.is_copying_home = json["copying_home"].boolean();
    journal.stopped = json["stopped"].strings();
  } catch (const Error& error) {
    throw Error{ErrorKind::corrupt, fmt::format("cannot use {}: {}", journal.file().native(), error.what()),
                Hint{"nothing was changed; use the headroom that wrote it, or restore the file"}};
  }
  return journal;
}

void Journal::write() const {
  write_file(file(), Json::object({{"format", kFormat},
                                   {"data", in_pool ? "pool" : "home"},
                                   {"copying_home", is_copying_home},
                                   {"method", method == ExpandPlan::Method::join ? "join" : "move"},
                                   {"roots", paths_json(roots)},
                                   {"disks", paths_json(disks)},
                                   {"keep_bytes", keep && !keep->percent ? Json{keep->absolute} : Json{}},
                                   {"keep_percent", keep ? keep->percent : std::nullopt},
                                   {"services", has_services},
                                   {"stopped", stopped}})
                             .pretty() +
                         "\n");
  sync_names(folder);
}

void Journal::remove() const {
  if (::unlink(file().c_str()) != 0 && errno != ENOENT) throw errno_error("remove", file().native());
  sync_names(folder);
}

Fd lock_expansion(const Path& folder) {
  std::filesystem::create_directories(folder);
  Fd lock = open_folder(folder);
  if (::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (errno != EWOULDBLOCK) throw errno_error("lock", folder.native());
  throw Error{ErrorKind::busy, "another headroom expand is running", Hint{"wait for its end"}};
}

Fd lock_roots(const Path& folder) {
  const Path path = folder / kRootsLock;
  Fd lock{::open(path.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600)};
  if (!lock || TEMP_FAILURE_RETRY(::flock(lock.get(), LOCK_EX)) != 0) throw errno_error("lock", path.native());
  return lock;
}

void sync_filesystem(const Path& path) {
  if (::syncfs(open_folder(path).get()) != 0) throw errno_error("sync", path.native());
}

}  // namespace headroom
