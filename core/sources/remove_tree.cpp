#include "core/sources/remove_tree.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <utility>

#include "base/error.h"
#include "base/shared_work.h"

namespace headroom {
namespace {

/// Each level keeps a descriptor open in each thread, so what lies deeper is moved to the top and deleted from there.
constexpr int kDeepest = 32;
/// A thread deletes so many entries between two offers to share, which makes a small tree not worth a thread.
constexpr std::size_t kEntriesPerOffer = 64;

/// More than there are cores, as deleting what is not cached mostly waits for the disk.
std::size_t thread_count() { return std::clamp(4 * std::thread::hardware_concurrency(), 8U, 16U); }

class Remover {
 public:
  explicit Remover(const Folder& top) : top_{top} {}

  void empty_top() {
    for (std::vector<std::string> names = names_in(top_); !names.empty(); names = std::exchange(moved_up_, {})) {
      std::optional<Folder> folder = top_.child("");
      if (!folder) break;
      const auto level = std::make_shared<Level>(*this, nullptr, "", std::move(*folder), std::move(names));
      SharedWork work{thread_count()};
      work.run([&] { remove_all({level, 0, level->names.size()}, work); });
    }
    if (failure_) throw Error{*failure_};
  }

 private:
  /// A folder that is being emptied. The last thread to let go of it removes it.
  struct Level {
    Level(Remover& owner, std::shared_ptr<Level> above, std::string own_name, Folder opened,
          std::vector<std::string> entries)
        : remover{owner},
          parent{std::move(above)},
          name{std::move(own_name)},
          folder{std::move(opened)},
          names{std::move(entries)} {}
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() {
      if (parent) remover.remove_empty(parent->folder, name);
    }

    Remover& remover;
    std::shared_ptr<Level> parent;
    std::string name;
    Folder folder;
    std::vector<std::string> names;
    int depth = parent ? parent->depth + 1 : 0;
  };

  /// Some of a level's entries.
  struct Part {
    std::shared_ptr<Level> level;
    std::size_t next;
    std::size_t end;
  };

  static std::vector<std::string> names_in(const Folder& folder) {
    // Go's module cache is read-only, which stops every user but root.
    if (::geteuid() != 0) ::fchmod(folder.fd(), S_IRWXU);
    return folder.names();
  }

  void remove_all(Part first, SharedWork& work) {
    std::vector<Part> path{std::move(first)};
    for (std::size_t count = 1; !path.empty(); ++count) {
      if (count % kEntriesPerOffer == 0 && work.wants_more()) share(path, work);
      Part& part = path.back();
      if (part.next == part.end) {
        path.pop_back();
      } else if (std::optional<Part> inner = remove(part.level, part.level->names[part.next++])) {
        path.push_back(std::move(*inner));
      }
    }
  }

  /// Gives half of the highest level away, so that threads work far apart and seldom wait for one folder's lock.
  void share(std::vector<Part>& path, SharedWork& work) {
    const auto highest = std::ranges::find_if(path, [](const Part& part) { return part.next < part.end; });
    if (highest == path.end()) return;
    const std::size_t middle = (highest->next + highest->end) / 2;
    work.hand_over([this, &work, given = Part{highest->level, middle, std::exchange(highest->end, middle)}] {
      remove_all(given, work);
    });
  }

  /// Returns what is in the entry, if that must go first.
  std::optional<Part> remove(const std::shared_ptr<Level>& level, const std::string& name) try {
    const Folder& parent = level->folder;
    if (::unlinkat(parent.fd(), name.c_str(), 0) == 0) return std::nullopt;
    if (errno != EISDIR) {
      note_failure(parent, name);
    } else if (level->depth >= kDeepest) {
      move_up(parent, name);
    } else if (std::optional<Folder> folder = parent.child(name)) {
      std::vector<std::string> names = names_in(*folder);
      const std::size_t count = names.size();
      return Part{std::make_shared<Level>(*this, level, name, std::move(*folder), std::move(names)), 0, count};
    } else {
      remove_empty(parent, name);
    }
    return std::nullopt;
  } catch (const std::exception& error) {
    note(Error::of(error));
    return std::nullopt;
  }

  void remove_empty(const Folder& parent, const std::string& name) {
    if (::unlinkat(parent.fd(), name.c_str(), AT_REMOVEDIR) != 0) note_failure(parent, name);
  }

  void move_up(const Folder& parent, const std::string& name) {
    std::string new_name;
    do new_name = fmt::format(".headroom-deep-{}", moves_++);
    while (top_.stat(new_name));
    if (::renameat(parent.fd(), name.c_str(), top_.fd(), new_name.c_str()) != 0) return note_failure(parent, name);
    const std::lock_guard lock{mutex_};
    moved_up_.push_back(std::move(new_name));
  }

  void note_failure(const Folder& parent, const std::string& name) {
    if (errno != ENOENT) note(errno_error("remove", (parent.path() / name).native()));
  }

  void note(const Error& error) {
    const std::lock_guard lock{mutex_};
    if (!failure_) failure_ = error;
  }

  const Folder& top_;
  std::atomic<std::size_t> moves_ = 0;
  std::mutex mutex_;
  std::vector<std::string> moved_up_;
  std::optional<Error> failure_;
};

}  // namespace

void remove_tree(const Folder& parent, const std::string& name) {
  const std::optional<struct stat> status = parent.stat(name);
  if (!status) return;
  if (const std::optional<Folder> folder = parent.child(name)) Remover{*folder}.empty_top();
  if (::unlinkat(parent.fd(), name.c_str(), S_ISDIR(status->st_mode) ? AT_REMOVEDIR : 0) != 0 && errno != ENOENT) {
    throw errno_error("remove", (parent.path() / name).native());
  }
}

}  // namespace headroom
