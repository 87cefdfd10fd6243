#include "core/sources/owners_socket.h"

#include <fcntl.h>
#include <fmt/core.h>

#include "base/error.h"
#include "os/mounts.h"

namespace headroom {

OwnersSocket::OwnersSocket(const Path& socket, uid_t owner) : path_{socket} {
  if (owner == ::geteuid()) return;
  held_ = Fd{::open(socket.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC)};
  struct stat status {};
  if (!held_ || ::fstat(held_.get(), &status) != 0 || !S_ISSOCK(status.st_mode) || status.st_uid != owner) {
    throw Error{ErrorKind::denied, fmt::format("{} is not a socket of the store's owner", socket.native()),
                Hint{"correct this source's root or host"}};
  }
  path_ = fmt::format("/proc/self/fd/{}", held_.get());
}

std::optional<Folder> open_engines_folder(const Path& path, std::optional<uid_t> owner) {
  if (!owner) return Folder::open(path);
  std::optional<Folder> folder = Folder::open_without_symlinks(real_path(path));
  if (!folder || folder->stat("").value().st_uid == *owner) return folder;
  throw Error{ErrorKind::denied,
              fmt::format("{} does not belong to user {}, whose engine names it", path.native(), *owner),
              Hint{"give that engine a data root of the user's own"}};
}

}  // namespace headroom
