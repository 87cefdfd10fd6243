#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/folder.h"
#include "model/hold.h"

namespace headroom {

/// What a match is renamed to while it is deleted. An entry that a crash left under such a name still matches.
constexpr std::string_view kTrashPrefix = ".headroom-trash-";

/// What an absolute path pattern names now.
struct Matches {
  Path root;                       ///< The folder above the pattern's first wildcard, or above its last name.
  std::optional<Folder> folder;    ///< `root`, if it exists.
  std::vector<std::string> paths;  ///< Beneath it, in order. Empty text stands for a mount point named outright.
  std::vector<std::string> warnings;
  std::optional<Hold> hold;  ///< Why none of them can be removed.
};

/// Expands `*`, `?` and `[…]` a name at a time, as a shell does. Jobs may own any part of the way, so no symlink is
/// followed or matched, and no mount is crossed below `root`. headroom's other `.headroom-*` entries never match.
Matches expand_pattern(const std::string& pattern);

/// `parent/name`, or whichever is not empty.
std::string beneath(std::string_view parent, std::string_view name);

}  // namespace headroom
