#pragma once

#include <string>
#include <vector>

#include "base/folder.h"

namespace headroom {

/// A tool cache holds TOOL/VERSION/ARCH, and trusts it for as long as ARCH.complete stands beside it.
constexpr std::string_view kToolMarker = ".complete";

/// What an entry is called while it is deleted.
std::string trash_name(const std::string& name);

/// An entry on its way out, with its tool marker. Under its new name no job finds it, so none sees it half deleted.
/// Unless it is erased, it gets its name back.
class SetAside {
 public:
  SetAside(Folder parent, std::string name);
  SetAside(const SetAside&) = delete;
  SetAside& operator=(const SetAside&) = delete;
  ~SetAside();

  /// Deletes whatever has the new name already. Where a full disk has no room for that name, the entry keeps its own.
  void move();
  /// Where it is now.
  Path path() const { return parent_.path() / name_; }
  void erase();

 private:
  std::string move(const std::string& name);

  Folder parent_;
  std::string name_;
  std::string marker_;
  std::vector<std::string> moved_;  ///< The old names.
};

}  // namespace headroom
