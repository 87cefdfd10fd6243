#include "render/markup.h"

#include <fmt/core.h>

#include "base/text.h"

namespace headroom {

std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped += std::string_view{"<>&\"'"}.find(c) == std::string_view::npos ? std::string(1, c)
                                                                            : fmt::format("&#{};", static_cast<int>(c));
  }
  return escaped;
}

}  // namespace headroom
