#include "tests/support/watched_disk.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>

#include "store/disk.h"
#include "tests/support/scratch.h"

namespace headroom::test {
namespace {

using cache::Change;

/// Makes SQLite announce its changes as the cache does, by standing in for its default file system.
class SqliteWatcher {
 public:
  using Observer = std::function<void(Change, const Path&)>;

  static void start(Observer observer) {
    observer_ = std::move(observer);
    real_ = sqlite3_vfs_find(nullptr);
    vfs_ = *real_;
    vfs_.zName = "watched";
    vfs_.xOpen = open;
    vfs_.xDelete = [](sqlite3_vfs*, const char* name, int syncs_folder) {
      int code = announce(Change::remove, name, SQLITE_IOERR_DELETE);
      if (code == SQLITE_OK) code = real_->xDelete(real_, name, 0);
      if (code != SQLITE_OK || syncs_folder == 0) return code;
      return announce(Change::sync, Path{name}.parent_path(), SQLITE_IOERR_DIR_FSYNC);
    };
    sqlite3_vfs_register(&vfs_, 1);
  }

  static void stop() {
    sqlite3_vfs_unregister(&vfs_);
    sqlite3_vfs_register(real_, 1);
    files_.clear();
  }

 private:
  struct Opened {
    Path path;
    bool syncs_folder;  ///< SQLite does that with the first sync of a journal or a log.
  };

  static int announce(Change change, const Path& path, int failure) {
    try {
      observer_(change, path);
      return SQLITE_OK;
    } catch (const Error& error) {
      return error.kind() == ErrorKind::disk_full && change == Change::write ? SQLITE_FULL : failure;
    }
  }

  static int open(sqlite3_vfs* /*self*/, const char* name, sqlite3_file* file, int flags, int* granted) {
    const int code = real_->xOpen(real_, name, file, flags, granted);
    if (code != SQLITE_OK || name == nullptr) return code;
    // SQLite gives databases and their journals different methods, which differ in their locks only.
    const auto [entry, is_new] = methods_.try_emplace(file->pMethods, *file->pMethods);
    if (is_new) watch(entry->second);
    file->pMethods = &entry->second;
    files_[file] = {name, (flags & (SQLITE_OPEN_MAIN_JOURNAL | SQLITE_OPEN_WAL)) != 0};
    return code;
  }

  static void watch(sqlite3_io_methods& methods) {
    static const sqlite3_io_methods real = methods;
    methods.xWrite = [](sqlite3_file* file, const void* data, int size, sqlite3_int64 offset) {
      const int code = announce(Change::write, files_.at(file).path, SQLITE_IOERR_WRITE);
      real.xWrite(file, data, code == SQLITE_OK ? size : size / 2, offset);
      return code;
    };
    methods.xTruncate = [](sqlite3_file* file, sqlite3_int64 size) {
      const int code = announce(Change::write, files_.at(file).path, SQLITE_IOERR_TRUNCATE);
      return code == SQLITE_OK ? real.xTruncate(file, size) : code;
    };
    methods.xSync = [](sqlite3_file* file, int /*flags*/) {
      Opened& opened = files_.at(file);
      const int code = announce(Change::sync, opened.path, SQLITE_IOERR_FSYNC);
      if (code != SQLITE_OK || !opened.syncs_folder) return code;
      const int second = announce(Change::sync, opened.path.parent_path(), SQLITE_IOERR_DIR_FSYNC);
      opened.syncs_folder = second != SQLITE_OK;
      return second;
    };
  }

  static inline Observer observer_;
  static inline sqlite3_vfs* real_ = nullptr;
  static inline sqlite3_vfs vfs_{};
  static inline std::map<const sqlite3_io_methods*, sqlite3_io_methods> methods_;
  static inline std::map<sqlite3_file*, Opened> files_;
};

std::string data_of(const Fd& file) {
  std::string data(::lseek(file.get(), 0, SEEK_END), '\0');
  read_at(file, "a watched file", 0, data);
  return data;
}

/// Each sector, and the length, from either.
std::string torn(std::string synced, const std::string& written, std::mt19937& dice) {
  constexpr std::size_t kSector = 512;
  if (dice() % 2 == 0) synced.resize(written.size());
  const std::size_t size = std::min(synced.size(), written.size());
  const std::size_t one_lost_in = 2U << dice() % 8;
  for (std::size_t at = 0; at < size; at += kSector) {
    if (dice() % one_lost_in != 0) written.copy(&synced[at], std::min(kSector, size - at), at);
  }
  return synced;
}

}  // namespace

WatchedDisk::WatchedDisk(Path folder, std::function<void()> before_change) : folder_{std::move(folder)} {
  note_sync(folder_);
  for (const Path& path : std::filesystem::recursive_directory_iterator{folder_}) note_sync(path);
  const auto observer = [this, before_change = std::move(before_change)](Change change, const Path& path) {
    before_change();
    if (change == Change::sync) note_sync(path);
  };
  cache::observe_changes(observer);
  SqliteWatcher::start(observer);
}

WatchedDisk::~WatchedDisk() {
  SqliteWatcher::stop();
  cache::observe_changes({});
}

ino_t WatchedDisk::node_at(const Path& path) {
  const struct stat status = cache::status_of(path).value();
  if (!nodes_.contains(status.st_ino)) {
    Fd opened{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
    if (!opened) throw std::runtime_error{"cannot watch " + path.native()};
    nodes_[status.st_ino] = {std::move(opened), S_ISDIR(status.st_mode)};
  }
  return status.st_ino;
}

WatchedDisk::Names WatchedDisk::names_now(const Node& folder) {
  Names names;
  std::error_code removed;
  for (const Path& path :
       std::filesystem::directory_iterator{fmt::format("/proc/self/fd/{}", folder.fd.get()), removed}) {
    names[path.filename()] = node_at(path);
  }
  return names;
}

void WatchedDisk::note_sync(const Path& path) {
  if (!cache::status_of(path)) return;
  Node& node = nodes_.at(node_at(path));
  if (node.is_folder) {
    node.synced_names = names_now(node);
  } else {
    node.synced_data = data_of(node.fd);
  }
}

DiskImage WatchedDisk::image(Survival survival, std::mt19937& dice) {
  DiskImage image;
  add_folder(nodes_.at(node_at(folder_)), {}, survival, dice, image);
  return image;
}

void WatchedDisk::add_folder(const Node& folder, const Path& place, Survival survival, std::mt19937& dice,
                             DiskImage& image) {
  const Names now = names_now(folder);
  Names any = folder.synced_names;
  any.insert(now.begin(), now.end());
  for (const auto& [name, either] : any) {
    const bool is_lost = survival == Survival::nothing || (survival == Survival::random && dice() % 2 == 0);
    const Names& names = is_lost ? folder.synced_names : now;
    if (!names.contains(name)) continue;
    const Node& node = nodes_.at(names.at(name));
    if (node.is_folder) {
      image[place / name] = std::nullopt;
      add_folder(node, place / name, survival, dice, image);
    } else {
      image[place / name] = survival == Survival::everything ? data_of(node.fd)
                            : survival == Survival::random   ? torn(node.synced_data, data_of(node.fd), dice)
                                                             : node.synced_data;
    }
  }
}

void restore(const DiskImage& image, const Path& folder) {
  std::filesystem::create_directories(folder);
  for (const auto& [path, content] : image) {
    if (content) {
      put(folder / path, *content);
    } else {
      std::filesystem::create_directory(folder / path);
    }
  }
}

}  // namespace headroom::test
