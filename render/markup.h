#pragma once

#include <string>
#include <string_view>

namespace headroom {

/// Other people's text on one line, so that it stays text in XML and HTML, in elements and in quoted attributes.
std::string markup_text(std::string_view text);

}  // namespace headroom
