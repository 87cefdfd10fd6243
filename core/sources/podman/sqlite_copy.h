#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/folder.h"

namespace headroom {

/// Runs a query on a consistent copy of another program's SQLite file, so that nothing is locked or written beside
/// it. The file may be a job's, so the work is bounded. The texts of a row last until `take` returns.
void query_copy(const Folder& folder, const std::string& file, const char* query,
                const std::function<void(const std::vector<std::string_view>& row)>& take);

}  // namespace headroom
