#include "render/terminal.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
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

std::string paint(Colour colour, std::string_view text) {
  return text.empty() ? "" : fmt::format("\x1b[{}m{}\x1b[0m", static_cast<int>(colour), text);
}

std::string without_colour(std::string_view text) {
  std::string plain;
  for (std::size_t start = 0; (start = text.find("\x1b[")) != std::string_view::npos;) {
    plain += text.substr(0, start);
    text.remove_prefix(std::min(text.find('m', start), text.size() - 1) + 1);
  }
  return plain += text;
}

std::string bar(double share, std::size_t width, Colour colour) {
  const auto filled = static_cast<std::size_t>(std::lround(std::clamp(share, 0.0, 1.0) * static_cast<double>(width)));
  return fmt::format("[{}{}]", paint(colour, std::string(filled, '#')),
                     paint(Colour::faint, std::string(width - filled, '.')));
}

}  // namespace headroom
