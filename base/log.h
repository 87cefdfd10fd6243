#pragma once

#include <fmt/core.h>

#include <string_view>

/// Messages for people, on stderr. Each is one line, and names in it are made printable. Safe from any thread.
namespace headroom::log {

enum class Level { debug, info, warning, error };

/// A command prefixes its name; a daemon prefixes the time, or the priority when it writes to the journal.
enum class Style { command, daemon };

void configure(Level least, Style style);
void write(Level level, std::string_view message);

template <typename... Args>
void debug(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::debug, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void info(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::info, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void warning(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::warning, fmt::format(format, std::forward<Args>(args)...));
}

template <typename... Args>
void error(fmt::format_string<Args...> format, Args&&... args) {
  write(Level::error, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace headroom::log
