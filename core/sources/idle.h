#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/folder.h"

namespace headroom {

/// When the entry at `relative`, or anything beneath it, was last written, or a file there was last read. Most
/// filesystems note a read once a day. Never later than now.
TimePoint last_touched(const Folder& parent, std::string_view relative);

/// The hold on something that has not yet been idle for as long as the configuration's `key` asks.
std::optional<std::string> hold_until_idle(TimePoint last_used, Duration idle, std::string_view key);

}  // namespace headroom
