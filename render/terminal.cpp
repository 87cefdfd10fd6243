#include "render/terminal.h"

#include <fmt/core.h>

#include <cstdio>

#include "base/clock.h"
#include "base/files.h"

namespace headroom {
namespace {

bool is_terminal(int descriptor) { return ::isatty(descriptor) == 1 && environment("TERM") != "dumb"; }

}  // namespace

bool wants_colour() { return is_terminal(STDOUT_FILENO) && !environment("NO_COLOR"); }

ProgressLine::ProgressLine(bool wanted) : wanted_{wanted && is_terminal(STDERR_FILENO)} {}

void ProgressLine::show(const std::string& text) {
  if (wanted_ && std::exchange(shown_, text) != text) std::fputs(fmt::format("\x1b[K{}\r", text).c_str(), stderr);
}

void ProgressLine::operator()(std::string_view activity, double share) {
  if (wanted_) show(fmt::format("{} {:3.0f}%", activity, 100 * std::min(share, 1.0)));
}

Ticker::Ticker(bool wanted, std::string activity) : line_{wanted} {
  if (!line_.is_shown()) return;
  thread_ = std::jthread{[this, activity = std::move(activity)](const std::stop_token& stop) {
    for (const Stopwatch clock; sleep_for(std::chrono::seconds{1}, stop);) {
      line_.show(fmt::format("{} {:.0f}s", activity, to_seconds(clock.elapsed())));
    }
  }};
}

}  // namespace headroom
