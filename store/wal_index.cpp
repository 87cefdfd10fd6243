#include "store/wal_index.h"

#include <sqlite3.h>
#include <sys/mman.h>

#include <cerrno>
#include <map>
#include <mutex>

namespace headroom {
namespace {

/// Fixed by SQLite's file format.
constexpr int kRegionSize = 32768;

struct GuardedMethods : sqlite3_io_methods {
  const sqlite3_io_methods* own;
};

const sqlite3_io_methods& own_methods(const sqlite3_file* file) {
  return *static_cast<const GuardedMethods*>(file->pMethods)->own;
}

/// Has the filesystem find room for the region now. Linux before 5.14 does not know this advice.
int make_writable(volatile void* region) {
  const bool has_no_room =
      ::madvise(const_cast<void*>(region), kRegionSize, MADV_POPULATE_WRITE) != 0 && errno == EFAULT;
  return has_no_room ? SQLITE_IOERR_SHMSIZE : SQLITE_OK;
}

int map_region(sqlite3_file* file, int number, int size, int extend, volatile void** region) {
  int code = own_methods(file).xShmMap(file, number, size, extend, region);
  if (code == SQLITE_OK && *region != nullptr) code = make_writable(*region);
  if (code == SQLITE_IOERR_SHMSIZE) *region = nullptr;
  return code;
}

/// SQLite writes only under an exclusive lock. A page that was written out since the last one needs room again.
int lock(sqlite3_file* file, int first, int count, int flags) {
  for (int number = 0; flags == (SQLITE_SHM_LOCK | SQLITE_SHM_EXCLUSIVE); ++number) {
    volatile void* region = nullptr;
    if (map_region(file, number, kRegionSize, 0, &region) == SQLITE_IOERR_SHMSIZE) return SQLITE_IOERR_SHMSIZE;
    if (region == nullptr) break;
  }
  return own_methods(file).xShmLock(file, first, count, flags);
}

}  // namespace

void guard_wal_index(sqlite3* connection) {
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection, "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  if (file == nullptr || file->pMethods == nullptr) return;  // It is in memory.

  static std::mutex mutex;
  // Never freed, as a connection may be closed while the program exits.
  static auto& guarded = *new std::map<const sqlite3_io_methods*, GuardedMethods>;
  const std::lock_guard held{mutex};
  const auto [entry, is_new] = guarded.try_emplace(file->pMethods, GuardedMethods{*file->pMethods, file->pMethods});
  if (is_new) {
    entry->second.xShmMap = map_region;
    entry->second.xShmLock = lock;
  }
  file->pMethods = &entry->second;
}

}  // namespace headroom
