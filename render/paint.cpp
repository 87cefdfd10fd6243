#include "render/paint.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace headroom {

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
