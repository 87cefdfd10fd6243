#include "render/markup.h"

#include <fmt/core.h>

#include "base/text.h"

namespace headroom {

std::string markdown_text(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    if (std::string_view{"<>&@"}.find(c) != std::string_view::npos) {
      safe += fmt::format("&#{};{}", static_cast<int>(c), c == '@' ? "&#8203;" : "");
      continue;
    }
    if (std::string_view{"\\`*_[]|~#$"}.find(c) != std::string_view::npos) safe += '\\';
    safe += c;
  }
  return safe;
}

std::string markdown_table(const std::vector<std::vector<std::string>>& rows) {
  std::string table;
  for (const std::vector<std::string>& row : rows) {
    for (const std::string& cell : row) table += "| " + markdown_text(cell) + " ";
    table += "|\n";
    if (&row != &rows.front()) continue;
    for (std::size_t i = 0; i < row.size(); ++i) table += "|---";
    table += "|\n";
  }
  return table;
}

std::string markup_text(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) {
    escaped += std::string_view{"<>&\"'"}.find(c) == std::string_view::npos ? std::string(1, c)
                                                                            : fmt::format("&#{};", static_cast<int>(c));
  }
  return escaped;
}

}  // namespace headroom
