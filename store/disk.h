#pragma once

#include <sys/stat.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "base/files.h"
#include "oci/digest.h"

/// The cache's one way to the disk. Every change to its files, the SQLite index apart, is a call in here.
namespace headroom::cache {

enum class Change { create, write, sync, rename, remove };

/// For tests: `observer` is called before each change, from any thread, and may throw or end the process in its place.
/// Set it while no cache is at work. An empty one turns this off.
void observe_changes(std::function<void(Change, const Path&)> observer);

/// The error for a file that is not what the format promises.
Error damaged(const Path& file, std::string_view cause);

/// The result of `read`, or an empty one if it meets damage, which is left for verification to report.
template <typename Read>
auto unless_damaged(Read read) -> decltype(read()) {
  try {
    return read();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::corrupt) throw;
    return {};
  }
}

enum class LockMode { shared, exclusive };

/// An open file. Its lock ends with it, and works between threads as it does between processes.
class File {
 public:
  File(Fd fd, Path path) : fd_{std::move(fd)}, path_{std::move(path)} {}
  /// Nothing if there is no such file.
  static std::optional<File> open(const Path& path);
  static std::optional<File> open_for_appending(const Path& path);
  /// Opens the file for appending, and makes it if need be.
  static File create(const Path& path);

  const Path& path() const { return path_; }
  const Fd& fd() const { return fd_; }
  std::uint64_t size() const;
  bool is_unlinked() const;

  /// Throws a `corrupt` error if the file ends before.
  std::string read(std::uint64_t offset, std::size_t count) const;
  /// Gives `take` the whole file, part by part.
  void read_through(const std::function<void(std::string_view)>& take) const;
  Digest digest(std::string_view algorithm) const;

  void append(std::string_view data);
  void truncate(std::uint64_t size);
  /// Makes it so long, and takes the blocks for that.
  void allocate(std::uint64_t size);
  /// Has the kernel begin to write, so that `sync` finds little left.
  void start_writeback();
  void sync();

  void lock(LockMode sharing) const;
  bool try_lock(LockMode sharing) const;

 private:
  static std::optional<File> open_with(const Path& path, int flags);
  struct stat status() const;

  Fd fd_;
  Path path_;
};

/// A new file under a random name, which is removed unless it is moved to its place.
class StagedFile {
 public:
  explicit StagedFile(const Path& folder);
  StagedFile(const StagedFile&) = delete;
  StagedFile& operator=(const StagedFile&) = delete;
  ~StagedFile();

  File& file() { return file_; }
  /// Syncs, renames, then syncs the folder.
  void commit(const Path& place);

 private:
  File file_;
};

/// Makes the folder and those above it, durably, for their owner alone.
void make_folder(const Path& folder);
void sync_folder(const Path& folder);
void move_file(const Path& from, const Path& to);
/// Removes a file or an empty folder. False if it was absent or not empty.
bool remove_entry(const Path& path);
/// Also syncs its folder.
bool remove_durably(const Path& file);
/// False if there is no such file. Needs no free space.
bool set_modified(const Path& path, TimePoint time);

std::optional<struct stat> status_of(const Path& path);
/// Sorted; empty for a folder that is absent.
std::vector<std::string> names_in(const Path& folder);
/// The blocks of a file, or of a folder with all that is in it.
Bytes size_on_disk(const Path& path);

/// Throws a `disk_full` error if the filesystem is nearly full, or would be with so much `more`. Work that can wait
/// must not take the last that jobs have.
void require_room(const Path& folder, Bytes more = {});

std::string random_uuid();

}  // namespace headroom::cache
