#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/folder.h"
#include "base/json.h"

namespace headroom {

/// The folders in which a containers/storage store keeps its lists.
struct PodmanFolders {
  Folder root;
  std::optional<Folder> run_root;  ///< With `transient_store`, containers and their layers are listed here.

  /// The entries of all lists of "containers", "images" or "layers".
  std::vector<Json> records(const std::string& kind) const;

  /// Whether a container has a folder and is in no list. It is transient, or a crash has left the folder.
  bool has_unlisted_container() const;

  /// Why these lists are only a part of the store's, with the remedy, if `imagestore` has split it in two.
  std::optional<std::string> split_store() const;
};

/// The entries of the lists of one kind in one of those folders.
std::vector<Json> records_in(const Folder& place, const std::string& kind);

}  // namespace headroom
