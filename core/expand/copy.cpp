#include "core/expand/copy.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <linux/limits.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/error.h"
#include "base/folder.h"
#include "base/text.h"
#include "core/expand/journal.h"
#include "store/state/ballast.h"

namespace headroom {
namespace {

constexpr std::size_t kBuffer = mib(1).count;

/// An entry of a folder.
struct Place {
  const Folder& parent;
  std::string name;

  std::string shown() const { return parent.path() / name; }
  /// For the calls that take no descriptor of a folder.
  std::string short_path() const { return fmt::format("/proc/self/fd/{}/{}", parent.fd(), name); }

  void require(bool done, std::string_view action) const {
    if (!done) throw errno_error(action, shown());
  }

  template <typename Found>
  Found present(std::optional<Found> found) const {
    if (found) return std::move(*found);
    throw Error{ErrorKind::failed, fmt::format("{} has vanished, or something is mounted there", shown()),
                Hint{"stop whatever uses the engine's folders, and try again"}};
  }

  struct stat status() const {
    return present(parent.stat(name));
  }
  Fd file() const { return present(parent.open_file(name)); }

  Folder folder(int depth) const {
    if (depth < Folder::kDeepest) return present(parent.child(name));
    throw Error{ErrorKind::failed, fmt::format("{} lies more than {} folders deep", shown(), Folder::kDeepest),
                Hint{"remove the image that has it"}};
  }

  std::string target() const { return std::filesystem::read_symlink(short_path()); }

  std::map<std::string, std::string> attributes() const {
    std::array<char, XATTR_SIZE_MAX> buffer;
    const std::string path = short_path();
    const ssize_t length = ::llistxattr(path.c_str(), buffer.data(), buffer.size());
    if (length < 0 && errno == ENOTSUP) return {};
    require(length >= 0, "list the attributes of");
    std::map<std::string, std::string> found;
    for (const std::string_view key : split({buffer.data(), static_cast<std::size_t>(length)}, '\0')) {
      if (!key.starts_with("btrfs.")) found.emplace(key, "");  // Those say how it is stored.
    }
    for (auto& [key, value] : found) {
      const ssize_t got = ::lgetxattr(path.c_str(), key.c_str(), buffer.data(), buffer.size());
      require(got >= 0, "read the attributes of");
      value.assign(buffer.data(), got);
    }
    return found;
  }
};

Folder parent_of(const Path& path) {
  if (std::optional<Folder> folder = Folder::open(path.parent_path())) return std::move(*folder);
  throw Error{ErrorKind::failed, fmt::format("{} is not a folder", path.parent_path().native())};
}

std::vector<std::string> names_to_copy(const Folder& folder, int depth) {
  std::vector<std::string> names = folder.names();
  if (depth == 0) std::erase(names, Ballast::kFolder);
  return names;
}

using Inode = std::pair<dev_t, ino_t>;
Inode inode_of(const struct stat& status) { return {status.st_dev, status.st_ino}; }
bool has_other_links(const struct stat& status) { return !S_ISDIR(status.st_mode) && status.st_nlink > 1; }

class TreeCopier {
 public:
  void copy(const Place& from, const Place& to, int depth) {
    const struct stat status = from.status();
    if (has_other_links(status)) {
      const auto [first, is_first] = first_links_.try_emplace(inode_of(status), to.shown());
      if (!is_first)
        return to.require(::linkat(AT_FDCWD, first->second.c_str(), to.parent.fd(), to.name.c_str(), 0) == 0, "link");
    }
    if (S_ISDIR(status.st_mode)) {
      to.require(::mkdirat(to.parent.fd(), to.name.c_str(), 0700) == 0, "make");
      const Folder source = from.folder(depth);
      const Folder target = to.folder(depth);
      for (const std::string& name : names_to_copy(source, depth)) copy({source, name}, {target, name}, depth + 1);
    } else if (S_ISREG(status.st_mode)) {
      copy_content(from, to, status.st_size);
    } else if (S_ISLNK(status.st_mode)) {
      to.require(::symlinkat(from.target().c_str(), to.parent.fd(), to.name.c_str()) == 0, "make");
    } else {
      to.require(::mknodat(to.parent.fd(), to.name.c_str(), status.st_mode & S_IFMT, status.st_rdev) == 0, "make");
    }
    copy_metadata(from, to, status);
  }

 private:
  void copy_content(const Place& from, const Place& to, off_t length) {
    const Fd source = from.file();
    const Fd target{::openat(to.parent.fd(), to.name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)};
    to.require(static_cast<bool>(target), "make");
    off_t at = 0;
    while (at < length) {
      const off_t start = ::lseek(source.get(), at, SEEK_DATA);
      if (start < 0 && errno == ENXIO) break;  // The rest is a hole.
      const off_t end = ::lseek(source.get(), start, SEEK_HOLE);
      from.require(start >= 0 && end > start, "read");
      to.require(::lseek(target.get(), start, SEEK_SET) == start, "write");
      for (at = start; at < end;) {
        const std::size_t wanted = std::min<std::size_t>(kBuffer, end - at);
        const std::size_t got = read_at(source, from.shown(), at, std::span{buffer_}.first(wanted));
        write_all(target, to.shown(), {buffer_.data(), got});
        at += static_cast<off_t>(wanted);
      }
    }
    if (at != length) to.require(::ftruncate(target.get(), length) == 0, "write");
  }

  /// In this order, as a change of owner drops the setuid bit and capabilities.
  static void copy_metadata(const Place& from, const Place& to, const struct stat& status) {
    const int folder = to.parent.fd();
    to.require(::fchownat(folder, to.name.c_str(), status.st_uid, status.st_gid, AT_SYMLINK_NOFOLLOW) == 0,
               "set the owner of");
    if (!S_ISLNK(status.st_mode))
      to.require(::fchmodat(folder, to.name.c_str(), status.st_mode & ALLPERMS, 0) == 0, "set the mode of");
    const std::map<std::string, std::string> wanted = from.attributes();
    for (const auto& [key, value] : to.attributes()) {
      // An access list that it has inherited.
      if (!wanted.contains(key)) ::lremovexattr(to.short_path().c_str(), key.c_str());
    }
    for (const auto& [key, value] : wanted) {
      to.require(::lsetxattr(to.short_path().c_str(), key.c_str(), value.data(), value.size(), 0) == 0,
                 fmt::format("set the attribute {} of", key));
    }
    const std::array times{status.st_atim, status.st_mtim};
    to.require(::utimensat(folder, to.name.c_str(), times.data(), AT_SYMLINK_NOFOLLOW) == 0, "set the times of");
  }

  std::map<Inode, std::string> first_links_;
  std::vector<char> buffer_ = std::vector<char>(kBuffer);
};

class TreeChecker {
 public:
  void check(const Place& original, const Place& copy, int depth) {
    const auto expect = [&](bool same, std::string_view what) {
      if (same) return;
      throw Error{ErrorKind::corrupt, fmt::format("{} differs from {} in its {}", copy.shown(), original.shown(), what),
                  Hint{"stop whatever writes to the engine's folders, check the disks, and try again"}};
    };
    const struct stat was = original.status();
    const struct stat is = copy.status();
    expect(was.st_mode == is.st_mode && was.st_rdev == is.st_rdev, "type or mode");
    expect(was.st_uid == is.st_uid && was.st_gid == is.st_gid, "owner");
    if (has_other_links(was)) {
      const auto [first, is_first] = copies_.try_emplace(inode_of(was), inode_of(is));
      expect(first->second == inode_of(is), "hard links");
      if (!is_first) return;
    }
    expect(original.attributes() == copy.attributes(), "extended attributes");
    if (S_ISLNK(was.st_mode)) expect(original.target() == copy.target(), "target");
    if (S_ISREG(was.st_mode)) expect(was.st_size == is.st_size && has_same_content(original, copy), "content");
    if (S_ISDIR(was.st_mode)) {
      const Folder source = original.folder(depth);
      const Folder target = copy.folder(depth);
      const std::vector<std::string> names = names_to_copy(source, depth);
      expect(names.size() == target.names().size(), "entries");
      for (const std::string& name : names) check({source, name}, {target, name}, depth + 1);
    }
    // Some filesystems keep only whole seconds.
    expect(was.st_mtim.tv_sec == is.st_mtim.tv_sec, "time");
  }

 private:
  bool has_same_content(const Place& original, const Place& copy) {
    const Fd source = original.file();
    const Fd target = copy.file();
    ::posix_fadvise(target.get(), 0, 0, POSIX_FADV_DONTNEED);
    for (std::uint64_t at = 0;; at += kBuffer) {
      const std::string_view was{ours_.data(), read_at(source, original.shown(), at, ours_)};
      const std::string_view is{theirs_.data(), read_at(target, copy.shown(), at, theirs_)};
      if (was != is || was.size() < kBuffer) return was == is;
    }
  }

  std::map<Inode, Inode> copies_;
  std::vector<char> ours_ = std::vector<char>(kBuffer);
  std::vector<char> theirs_ = std::vector<char>(kBuffer);
};

}  // namespace

Bytes size_of_copy(const Path& root) {
  constexpr std::uint64_t kBlock = 4096;
  Bytes sum;
  const auto add = [&](const Folder::Entry& entry) {
    if (entry.depth == 0 && entry.name == Ballast::kFolder) return;
    const struct stat& status = entry.status;
    const std::uint64_t blocks = S_ISDIR(status.st_mode) ? 1 : (allocated(status).count + kBlock - 1) / kBlock;
    sum += {blocks * kBlock / (has_other_links(status) ? status.st_nlink : 1)};
    entry.enter();
  };
  if (const std::optional<Folder> folder = Folder::open(root)) folder->walk({add});
  return sum;
}

void copy_root(const Path& from, const Path& to) {
  TreeCopier{}.copy({parent_of(from), from.filename()}, {parent_of(to), to.filename()}, 0);
}

void check_copy(const Path& original, const Path& copy) {
  sync_filesystem(copy);
  TreeChecker{}.check({parent_of(original), original.filename()}, {parent_of(copy), copy.filename()}, 0);
}

}  // namespace headroom
