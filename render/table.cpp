#include "render/table.h"

#include <algorithm>

#include "base/text.h"
#include "render/terminal.h"

namespace headroom {
namespace {

std::size_t width_of(const std::string& text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

}  // namespace

Table::Table(std::vector<Column> columns, std::string indent)
    : columns_{std::move(columns)}, indent_{std::move(indent)} {}

void Table::add(const std::vector<std::string>& cells) {
  std::vector<std::string>& row = rows_.emplace_back(columns_.size());
  for (std::size_t i = 0; i < cells.size(); ++i) row.at(i) = printable(cells[i]);
}

std::string Table::text() const {
  std::vector<std::string> titles;
  std::vector<std::size_t> widths;
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    titles.push_back(columns_[i].title);
    widths.push_back(width_of(titles.back()));
    for (const auto& row : rows_) widths[i] = std::max(widths[i], width_of(row[i]));
  }
  const auto line_of = [&](const std::vector<std::string>& cells) {
    std::string line = indent_;
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const std::string padding(widths[i] - width_of(cells[i]), ' ');
      line += columns_[i].align == Align::right ? padding + cells[i] : cells[i] + padding;
      line += "  ";
    }
    return line.erase(line.find_last_not_of(' ') + 1);
  };
  std::string text = join(titles, "").empty() ? "" : paint(Colour::bold, line_of(titles)) + '\n';
  for (const auto& row : rows_) text += line_of(row) + '\n';
  return text;
}

std::string shortened(const std::string& text) {
  constexpr std::size_t kEnd = 36;
  if (text.size() <= 2 * kEnd + 3) return text;
  const auto boundary = [&](std::size_t at) {
    while (at > 0 && (text[at] & 0xc0) == 0x80) --at;
    return at;
  };
  return text.substr(0, boundary(kEnd)) + "..." + text.substr(boundary(text.size() - kEnd));
}

std::string json_output(Json::Members members) {
  members.emplace(members.begin(), "schema", 1);
  std::string text = Json::object(members).pretty() + '\n';
  // GitHub's runner obeys "##[name]" anywhere in a log. It can only stand in a string, where an escape means the same.
  for (std::size_t at = 0; (at = text.find("##[", at)) != std::string::npos;) text.replace(at + 2, 1, "\\u005b");
  return text;
}

}  // namespace headroom
