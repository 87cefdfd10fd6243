#include "base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "base/files.h"
#include "base/text.h"

namespace headroom::log {
namespace {

std::atomic<bool> to_journal{false};

spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made{"headroom", std::make_shared<spdlog::sinks::stderr_sink_mt>()};
    made.set_pattern("%n: %l: %v");
    return made;
  }();
  return instance;
}

struct LevelNames {
  spdlog::level::level_enum library;
  std::string_view journal;
};

LevelNames names_of(Level level) {
  switch (level) {
    case Level::debug:
      return {spdlog::level::debug, "<7>"};
    case Level::info:
      return {spdlog::level::info, "<6>"};
    case Level::warning:
      return {spdlog::level::warn, "<4>"};
    case Level::error:
      break;
  }
  return {spdlog::level::err, "<3>"};
}

}  // namespace

void configure(Level least, Style style) {
  logger().set_level(names_of(least).library);
  if (style == Style::command) return;
  to_journal = environment("JOURNAL_STREAM").has_value();
  logger().set_pattern(to_journal ? "%v" : "%Y-%m-%dT%H:%M:%S.%e%z %l: %v");
}

void write(Level level, std::string_view message) {
  const LevelNames names = names_of(level);
  logger().log(names.library, "{}{}", to_journal ? names.journal : "", printable(message));
}

}  // namespace headroom::log
