#pragma once

#include <optional>

#include "base/folder.h"

/// How root deals with an engine that another user runs, and whose paths that user can change at any time.
namespace headroom {

/// A user can swap their socket for a link to root's, so each call goes to the very one that was checked.
class OwnersSocket {
 public:
  /// Throws `denied` unless it is the owner's.
  OwnersSocket(const Path& socket, uid_t owner);

  const Path& path() const { return path_; }

 private:
  Fd held_;
  Path path_;
};

/// Opens a folder that an engine has named. With an `owner`, it throws `denied` for one that is not that user's.
std::optional<Folder> open_engines_folder(const Path& path, std::optional<uid_t> owner);

}  // namespace headroom
