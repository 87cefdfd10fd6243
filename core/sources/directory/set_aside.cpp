#include "core/sources/directory/set_aside.h"

#include <climits>
#include <cstdio>

#include "base/error.h"
#include "core/sources/pattern.h"
#include "core/sources/remove_tree.h"

namespace headroom {

std::string trash_name(const std::string& name) {
  return name.starts_with(kTrashPrefix) ? name : (std::string{kTrashPrefix} + name).substr(0, NAME_MAX);
}

SetAside::SetAside(Folder parent, std::string name)
    : parent_{std::move(parent)},
      name_{std::move(name)},
      marker_{name_.substr(0, NAME_MAX - kToolMarker.size()) + std::string{kToolMarker}} {}

SetAside::~SetAside() {
  for (auto name = moved_.rbegin(); name != moved_.rend(); ++name) {
    // Fails if a job has made a new one meanwhile; the old one then is a leftover for the next survey.
    if (::renameat2(parent_.fd(), trash_name(*name).c_str(), parent_.fd(), name->c_str(), RENAME_NOREPLACE) != 0) break;
  }
}

void SetAside::move() {
  if (name_.starts_with(kTrashPrefix)) return;
  const std::optional<struct stat> marker = parent_.stat(marker_);
  marker_ = marker && S_ISREG(marker->st_mode) ? move(marker_) : trash_name(marker_);
  name_ = move(name_);
}

std::string SetAside::move(const std::string& name) {
  std::string trash = trash_name(name);
  remove_tree(parent_, trash);
  if (::renameat(parent_.fd(), name.c_str(), parent_.fd(), trash.c_str()) == 0) {
    moved_.push_back(name);
  } else if (errno == ENOSPC || errno == EDQUOT) {
    return name;
  } else if (errno != ENOENT) {
    throw errno_error("rename", (parent_.path() / name).native());
  }
  return trash;
}

void SetAside::erase() {
  moved_.clear();
  remove_tree(parent_, marker_);
  remove_tree(parent_, name_);
}

}  // namespace headroom
