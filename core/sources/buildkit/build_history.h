#pragma once

#include <set>
#include <string>
#include <string_view>

#include "base/folder.h"

namespace headroom {

/// The digests of the images that builds in BuildKit's history have pushed without an error. A history that
/// cannot be read proves no push.
std::set<std::string> pushed_digests(const Folder& folder, std::string_view database);

/// The same for one record of such a history, a BuildHistoryRecord of BuildKit's control.proto.
std::set<std::string> pushed_by(std::string_view record);

}  // namespace headroom
