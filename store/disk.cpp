#include "store/disk.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/folder.h"
#include "os/filesystem.h"

namespace headroom::cache {
namespace {

std::function<void(Change, const Path&)> change_observer;

void announce(Change change, const Path& path) {
  if (change_observer) change_observer(change, path);
}

int lock_operation(LockMode sharing) { return sharing == LockMode::shared ? LOCK_SH : LOCK_EX; }

void make_folder_with(const Path& folder, mode_t mode) {
  if (status_of(folder)) return;
  const Path above = std::filesystem::absolute(folder).parent_path();
  make_folder_with(above, 0755);  // The state folder may be among them, and holds the agent's socket.
  announce(Change::create, folder);
  if (::mkdir(folder.c_str(), mode) != 0 && errno != EEXIST) throw errno_error("create", folder.native());
  try {
    sync_folder(above);
  } catch (const Error&) {
    ::rmdir(folder.c_str());  // Whoever finds it takes it for durable.
    throw;
  }
}

}  // namespace

void observe_changes(std::function<void(Change, const Path&)> observer) { change_observer = std::move(observer); }

Error damaged(const Path& file, std::string_view cause) {
  return Error{ErrorKind::corrupt, fmt::format("{} is damaged: {}", file.native(), cause),
               Hint{"run headroom cache verify --repair"}};
}

std::optional<File> File::open_with(const Path& path, int flags) {
  Fd fd{::open(path.c_str(), flags | O_CLOEXEC | O_NOFOLLOW, 0600)};
  if (fd) return File{std::move(fd), path};
  if (errno == ENOENT && (flags & O_CREAT) == 0) return std::nullopt;
  throw errno_error("open", path.native());
}

std::optional<File> File::open(const Path& path) { return open_with(path, O_RDONLY); }
std::optional<File> File::open_for_appending(const Path& path) { return open_with(path, O_RDWR | O_APPEND); }

File File::create(const Path& path) {
  announce(Change::create, path);
  return open_with(path, O_RDWR | O_APPEND | O_CREAT).value();
}

struct stat File::status() const {
  struct stat found {};
  if (::fstat(fd_.get(), &found) != 0) throw errno_error("examine", path_.native());
  return found;
}

std::uint64_t File::size() const { return status().st_size; }
bool File::is_unlinked() const { return status().st_nlink == 0; }

std::string File::read(std::uint64_t offset, std::size_t count) const {
  if (count > excess(size(), offset)) throw damaged(path_, "it is cut short");
  std::string data(count, '\0');
  if (read_at(fd_, path_.native(), offset, data) != count) throw damaged(path_, "it is cut short");
  return data;
}

void File::read_through(const std::function<void(std::string_view)>& take) const {
  const std::uint64_t total = size();
  const std::uint64_t step = mib(1).count;
  for (std::uint64_t offset = 0; offset < total; offset += step) take(read(offset, std::min(step, total - offset)));
}

Digest File::digest(std::string_view algorithm) const {
  Hasher hasher{algorithm};
  read_through([&](std::string_view bytes) { hasher.add(bytes); });
  return hasher.finish();
}

void File::append(std::string_view data) {
  announce(Change::write, path_);
  write_all(fd_, path_.native(), data);
}

void File::truncate(std::uint64_t size) {
  announce(Change::write, path_);
  if (::ftruncate(fd_.get(), static_cast<off_t>(size)) != 0) throw errno_error("shorten", path_.native());
}

void File::allocate(std::uint64_t size) {
  if (this->size() > size) truncate(size);
  announce(Change::write, path_);
  if (::fallocate(fd_.get(), 0, 0, static_cast<off_t>(size)) != 0 && errno != EOPNOTSUPP) {
    throw errno_error("write", path_.native());
  }
}

void File::start_writeback() { ::sync_file_range(fd_.get(), 0, 0, SYNC_FILE_RANGE_WRITE); }

void File::sync() {
  announce(Change::sync, path_);
  if (::fsync(fd_.get()) != 0) throw errno_error("write", path_.native());
}

void File::lock(LockMode sharing) const {
  if (TEMP_FAILURE_RETRY(::flock(fd_.get(), lock_operation(sharing))) != 0) throw errno_error("lock", path_.native());
}

bool File::try_lock(LockMode sharing) const {
  if (::flock(fd_.get(), lock_operation(sharing) | LOCK_NB) == 0) return true;
  if (errno == EWOULDBLOCK) return false;
  throw errno_error("lock", path_.native());
}

StagedFile::StagedFile(const Path& folder) : file_{File::create(folder / random_uuid())} {}

StagedFile::~StagedFile() { ::unlink(file_.path().c_str()); }

void StagedFile::commit(const Path& place) {
  file_.sync();
  move_file(file_.path(), place);
  sync_folder(place.parent_path());
}

void make_folder(const Path& folder) { make_folder_with(folder, 0700); }

void sync_folder(const Path& folder) {
  announce(Change::sync, folder);
  const Fd opened{::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!opened || ::fsync(opened.get()) != 0) throw errno_error("write", folder.native());
}

void move_file(const Path& from, const Path& to) {
  announce(Change::rename, to);
  if (::rename(from.c_str(), to.c_str()) != 0) throw errno_error("write", to.native());
}

bool remove_entry(const Path& path) {
  announce(Change::remove, path);
  if (::remove(path.c_str()) == 0) return true;
  if (errno == ENOENT || errno == ENOTEMPTY) return false;
  throw errno_error("remove", path.native());
}

bool remove_durably(const Path& file) {
  if (!status_of(file) || !remove_entry(file)) return false;
  sync_folder(file.parent_path());
  return true;
}

bool set_modified(const Path& path, TimePoint time) {
  constexpr std::int64_t kSecond = 1'000'000'000;
  const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {unix_nanos(time) / kSecond, unix_nanos(time) % kSecond}}};
  if (::utimensat(AT_FDCWD, path.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0) return true;
  if (errno == ENOENT) return false;
  // Where nothing can be written nothing is collected, and reading should go on.
  if (errno == EROFS || errno == ENOSPC) return status_of(path).has_value();
  throw errno_error("mark", path.native());
}

std::optional<struct stat> status_of(const Path& path) {
  struct stat found {};
  if (::stat(path.c_str(), &found) == 0) return found;
  if (errno == ENOENT || errno == ENOTDIR) return std::nullopt;
  throw errno_error("examine", path.native());
}

std::vector<std::string> names_in(const Path& folder) {
  const std::optional<Folder> opened = Folder::open(folder);
  std::vector<std::string> names = opened ? opened->names() : std::vector<std::string>{};
  std::ranges::sort(names);
  return names;
}

Bytes size_on_disk(const Path& path) {
  const std::optional<struct stat> status = status_of(path);
  if (!status) return {};
  Bytes total = allocated(*status);
  const auto add = [&](const Folder::Entry& entry) {
    total += allocated(entry.status);
    entry.enter();
  };
  if (const std::optional<Folder> folder = Folder::open(path)) folder->walk({add});
  return total;
}

void require_room(const Path& folder, Bytes more) {
  struct statvfs disk {};
  if (::statvfs(folder.c_str(), &disk) != 0) throw errno_error("examine", folder.native());
  const Bytes spared =
      std::min(mib(256), Bytes{disk.f_blocks * disk.f_frsize / 50}) + kubelet_lines_at(folder).eviction.bytes;
  if (Bytes{disk.f_bavail * disk.f_frsize} >= spared + more) return;
  throw Error{ErrorKind::disk_full,
              fmt::format("cannot write to {}: less than {} is free", folder.native(), to_string(spared)),
              Hint{"free some space on that filesystem"}};
}

std::string random_uuid() {
  std::array<std::uint16_t, 8> parts{};
  if (::getrandom(parts.data(), sizeof parts, 0) != sizeof parts) throw errno_error("read", "random bytes");
  return fmt::format("{:04x}{:04x}-{:04x}-4{:03x}-{:04x}-{:04x}{:04x}{:04x}", parts[0], parts[1], parts[2],
                     parts[3] & 0xfff, (parts[4] & 0x3fff) | 0x8000, parts[5], parts[6], parts[7]);
}

}  // namespace headroom::cache
