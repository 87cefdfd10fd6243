#include "base/folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "base/error.h"
#include "base/text.h"

namespace headroom {
namespace {

bool is_absent(int code) { return code == ENOENT || code == ENOTDIR || code == ELOOP; }

/// Tells mounts apart, bind mounts of one device too. Before Linux 5.8, only devices.
std::uint64_t mount_of(const Fd& file, const Path& path) {
  struct statx status {};
  if (::statx(file.get(), "", AT_EMPTY_PATH, STATX_MNT_ID, &status) != 0) throw errno_error("examine", path.native());
  return (status.stx_mask & STATX_MNT_ID) != 0 ? status.stx_mnt_id
                                               : makedev(status.stx_dev_major, status.stx_dev_minor);
}

}  // namespace

Folder::Folder(Fd fd, Path path) : fd_{std::move(fd)}, path_{std::move(path)}, mount_{mount_of(fd_, path_)} {}

std::optional<Folder> Folder::open(const Path& path) {
  Fd fd{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (fd) return Folder{std::move(fd), path};
  if (is_absent(errno)) return std::nullopt;
  throw errno_error("open", path.native());
}

std::optional<Folder> Folder::open_without_symlinks(const Path& path) {
  Fd place{::open("/", O_PATH | O_CLOEXEC)};
  for (const std::string_view name : split(path.native(), '/')) {
    if (place)
      place = Fd{::openat(place.get(), std::string{name}.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  }
  if (place) place = Fd{::openat(place.get(), ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (place) return Folder{std::move(place), path};
  if (is_absent(errno)) return std::nullopt;
  throw errno_error("open", path.native());
}

template <typename Action>
auto Folder::in_parent(std::string_view relative, Action action) const {
  using Result = decltype(action(*this, std::string{}));
  if (relative.starts_with('/') || relative.find('\0') != std::string_view::npos) return Result{};
  std::vector<std::string_view> steps = split(relative, '/');
  if (std::ranges::count(steps, "..") > 0) return Result{};
  if (steps.empty()) steps.emplace_back(".");
  std::optional<Folder> parent;
  for (std::size_t i = 0; i + 1 < steps.size(); ++i) {
    parent = (parent ? *parent : *this).step(std::string{steps[i]});
    if (!parent) return Result{};
  }
  return action(parent ? *parent : *this, std::string{steps.back()});
}

std::optional<Folder> Folder::step(const std::string& name) const {
  Path path = name == "." ? path_ : path_ / name;
  Fd opened{::openat(fd(), name.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)};
  if (!opened) {
    if (is_absent(errno)) return std::nullopt;
    throw errno_error("open", path.native());
  }
  Folder folder{std::move(opened), std::move(path)};
  if (folder.mount_ != mount_) return std::nullopt;
  return folder;
}

std::optional<Folder> Folder::child(std::string_view relative) const {
  return in_parent(relative, [](const Folder& parent, const std::string& name) { return parent.step(name); });
}

std::optional<Fd> Folder::open_file(std::string_view relative) const {
  return in_parent(relative, [](const Folder& parent, const std::string& name) -> std::optional<Fd> {
    std::optional<struct stat> status = parent.stat(name);
    if (!status || !S_ISREG(status->st_mode)) return std::nullopt;
    Fd file{::openat(parent.fd(), name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC)};
    if (!file) {
      if (is_absent(errno)) return std::nullopt;
      throw errno_error("open", (parent.path_ / name).native());
    }
    // The entry may have been swapped since the first look.
    if (::fstat(file.get(), &*status) != 0 || !S_ISREG(status->st_mode)) return std::nullopt;
    if (mount_of(file, parent.path_) != parent.mount_) return std::nullopt;
    return file;
  });
}

std::optional<std::string> Folder::read(std::string_view relative, Bytes limit) const {
  const std::optional<Fd> file = open_file(relative);
  if (!file) return std::nullopt;
  return read_all(*file, (path_ / relative).native(), limit);
}

std::optional<struct stat> Folder::stat(std::string_view relative) const {
  return in_parent(
      relative, [](const Folder& parent, const std::string& name) -> std::optional<struct stat> {
        struct stat status {};
        if (::fstatat(parent.fd(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0) return status;
        if (is_absent(errno)) return std::nullopt;
        throw errno_error("examine", (parent.path_ / name).native());
      });
}

std::vector<std::string> Folder::names(std::string_view relative) const {
  const std::optional<Folder> folder = child(relative);  // A descriptor of its own, as reading moves its position.
  if (!folder) return {};
  std::vector<std::pair<ino64_t, std::string>> entries;
  alignas(dirent64) std::array<char, 32768> buffer;
  while (true) {
    const ssize_t got = ::getdents64(folder->fd(), buffer.data(), buffer.size());
    if (got < 0 && !is_absent(errno)) throw errno_error("list", folder->path_.native());
    if (got <= 0) break;
    for (ssize_t at = 0; at < got;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer.data() + at);
      const std::string_view name{entry->d_name};
      if (name != "." && name != "..") entries.emplace_back(entry->d_ino, name);
      at += entry->d_reclen;
    }
  }
  std::ranges::sort(entries);
  std::vector<std::string> sorted;
  sorted.reserve(entries.size());
  for (auto& entry : entries) sorted.push_back(std::move(entry.second));
  return sorted;
}

void Folder::walk(const Walk& how, int depth) const {
  for (const std::string& name : names()) {
    if (how.skips && how.skips(*this, name)) continue;
    Entry entry{*this, name, how, depth};
    if (::fstatat(fd(), name.c_str(), &entry.status, AT_SYMLINK_NOFOLLOW) == 0) {
      how.visit(entry);
    } else if (!is_absent(errno)) {
      throw errno_error("examine", (path_ / name).native());
    }
  }
}

void Folder::Entry::enter() const {
  if (!S_ISDIR(status.st_mode) || depth >= kDeepest) return;
  if (const std::optional<Folder> folder = parent.step(name)) folder->walk(how, depth + 1);
}

bool Folder::remove_file(std::string_view relative) const {
  return in_parent(relative, [](const Folder& parent, const std::string& name) {
    if (::unlinkat(parent.fd(), name.c_str(), 0) == 0) return true;
    if (is_absent(errno)) return false;
    throw errno_error("remove", (parent.path_ / name).native());
  });
}

}  // namespace headroom
