#pragma once

#include <string>

#include "base/folder.h"

namespace headroom {

/// Every match is deleted as root, so a slip of the pen must not name the system, a home or an engine's root. Throws a
/// usage error if it does.
std::string parse_scratch_pattern(const std::string& text);

/// Whether `path` is, holds or lies in the root of an engine, going by the files that each keeps there. That finds one
/// which is stopped and of which nothing else is known.
bool touches_engine_root(const Path& path);

}  // namespace headroom
