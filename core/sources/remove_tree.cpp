#include "core/sources/remove_tree.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <utility>

#include "base/error.h"

namespace headroom {
namespace {

/// Each level keeps a descriptor open, so what lies deeper is moved to the top and deleted from there.
constexpr int kDeepest = 64;

class Remover {
 public:
  explicit Remover(const Folder& top) : top_{top} {}

  void empty_top() {
    empty(top_, 0);
    while (!moved_up_.empty()) {
      for (const std::string& name : std::exchange(moved_up_, {})) remove(top_, name, 0);
    }
    if (failure_) throw Error{*failure_};
  }

 private:
  void empty(const Folder& folder, int depth) {
    // Go's module cache is read-only, which stops every user but root.
    if (::geteuid() != 0) ::fchmod(folder.fd(), S_IRWXU);
    for (const std::string& name : folder.names()) remove(folder, name, depth);
  }

  void remove(const Folder& parent, const std::string& name, int depth) {
    if (::unlinkat(parent.fd(), name.c_str(), 0) == 0) return;
    if (errno != EISDIR) return note_failure(parent, name);
    if (depth >= kDeepest) return move_up(parent, name);
    if (const std::optional<Folder> folder = parent.child(name)) empty(*folder, depth + 1);
    if (::unlinkat(parent.fd(), name.c_str(), AT_REMOVEDIR) != 0) note_failure(parent, name);
  }

  void move_up(const Folder& parent, const std::string& name) {
    std::string new_name;
    do new_name = fmt::format(".headroom-deep-{}", moves_++);
    while (top_.stat(new_name));
    if (::renameat(parent.fd(), name.c_str(), top_.fd(), new_name.c_str()) != 0) return note_failure(parent, name);
    moved_up_.push_back(std::move(new_name));
  }

  void note_failure(const Folder& parent, const std::string& name) {
    if (errno != ENOENT && !failure_) failure_ = errno_error("remove", (parent.path() / name).native());
  }

  const Folder& top_;
  std::vector<std::string> moved_up_;
  std::size_t moves_ = 0;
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
