#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

#include "base/folder.h"

namespace headroom {

/// The repositories of each image, by its digest.
using Pushes = std::map<std::string, std::set<std::string>>;

/// The images that builds in BuildKit's history have pushed without an error. A history that
/// cannot be read proves no push.
Pushes read_pushes(const Folder& folder, std::string_view database);

/// The digests of those in one record of such a history, a BuildHistoryRecord of BuildKit's control.proto.
std::set<std::string> pushed_by(std::string_view record);

}  // namespace headroom
