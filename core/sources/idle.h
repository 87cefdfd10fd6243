#pragma once

#include <optional>
#include <string_view>

#include "base/folder.h"
#include "model/hold.h"

namespace headroom {

/// When a file was last written. Archives bring times far ahead of the clock, which say nothing; such a file counts as
/// written when it was unpacked. So the result lies ahead only if the clock has been set back.
TimePoint written_at(const struct stat& status);

/// When the entry at `relative`, or anything beneath it, was last written, or a file there was last read. Most
/// filesystems note a read once a day.
TimePoint last_touched(const Folder& parent, std::string_view relative);

/// The hold on something that has not yet been idle for as long as the configuration's `key` asks.
std::optional<Hold> hold_until_idle(TimePoint last_used, Duration idle, std::string_view key);

}  // namespace headroom
