#pragma once

#include <algorithm>
#include <string_view>

#include "base/text.h"

namespace headroom {

/// Whether `word` is one of those in `list`, which has spaces between them.
inline bool is_among(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, ' '), word) > 0;
}

}  // namespace headroom
