#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace headroom {

/// Other people's text on one line, so that it renders as itself: no markup, no HTML and no mention.
std::string markdown_text(std::string_view text);

/// The first row is the heading. Cells are plain text.
std::string markdown_table(const std::vector<std::vector<std::string>>& rows);

/// Other people's text on one line, so that it stays text in XML and HTML, in elements and in quoted attributes.
std::string markup_text(std::string_view text);

}  // namespace headroom
