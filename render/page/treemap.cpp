#include "render/page/treemap.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>

#include "base/text.h"
#include "render/markup.h"

namespace headroom::page {
namespace {

constexpr std::array<std::size_t, 14> kColumns{7, 8, 9, 10, 12, 14, 16, 19, 22, 26, 32, 44, 60, 90};

double sum_of(std::span<const double> areas) { return std::accumulate(areas.begin(), areas.end(), 0.0); }

/// The most oblong of the boxes that these areas get in one strip along `side`.
double worst_ratio(std::span<const double> areas, double side) {
  const double thickness = sum_of(areas) / side;
  const auto [least, most] = std::ranges::minmax(areas);
  return std::max(most / (thickness * thickness), thickness * thickness / least);
}

/// A line may end after a space or a slash.
std::vector<std::string> words_of(const std::string& text) {
  std::vector<std::string> words{""};
  for (const char c : text) {
    if (words.back().ends_with(' ') || words.back().ends_with('/')) words.emplace_back();
    words.back() += c;
  }
  return words;
}

/// No character of a monospaced font is wider than it has bytes. Nothing if a word is too long.
std::optional<std::size_t> lines_at(std::size_t columns, const std::vector<std::string>& words) {
  std::size_t lines = 1;
  std::size_t used = 0;
  for (const std::string& word : words) {
    const std::size_t width = word.size() - (word.ends_with(' ') ? 1 : 0);
    if (width > columns) return std::nullopt;
    if (used + width > columns) std::tie(lines, used) = std::pair{lines + 1, 0};
    used += word.size();
  }
  return lines;
}

}  // namespace

std::string Box::position_in(const Box& whole) const {
  return fmt::format("left:{:.3f}%;top:{:.3f}%;width:{:.3f}%;height:{:.3f}%", 100 * (x - whole.x) / whole.width,
                     100 * (y - whole.y) / whole.height, 100 * width / whole.width, 100 * height / whole.height);
}

/// Each strip lies along the shorter side of what is left, and grows while that makes its boxes more square.
std::vector<Box> lay_out(std::span<const Bytes> sizes, Box whole) {
  std::vector<double> all(sizes.size());
  std::ranges::transform(sizes, all.begin(), &Bytes::real);
  const double scale = whole.width * whole.height / sum_of(all);
  for (double& area : all) area *= scale;

  std::vector<Box> boxes;
  Box rest = whole;
  for (std::span<const double> areas = all; !areas.empty();) {
    const bool column = rest.width >= rest.height;
    const double side = std::max(column ? rest.height : rest.width, 1e-6);
    std::size_t count = 1;
    while (count < areas.size() && worst_ratio(areas.first(count + 1), side) <= worst_ratio(areas.first(count), side))
      ++count;
    const double thickness = sum_of(areas.first(count)) / side;
    double along = 0;
    for (const double area : areas.first(count)) {
      const double length = area / thickness;
      boxes.push_back(column ? Box{rest.x, rest.y + along, thickness, length}
                             : Box{rest.x + along, rest.y, length, thickness});
      along += length;
    }
    (column ? rest.x : rest.y) += thickness;
    (column ? rest.width : rest.height) -= thickness;
    areas = areas.subspan(count);
  }
  return boxes;
}

std::string Labels::classes_for(const std::vector<std::string>& words, std::size_t lines_above) {
  std::string classes;
  std::size_t fewest = SIZE_MAX;
  for (const std::size_t columns : kColumns) {
    const std::optional<std::size_t> lines = lines_at(columns, words);
    if (!lines || *lines >= fewest) continue;
    fewest = *lines;
    shapes_.emplace(columns, *lines + lines_above);
    classes += fmt::format(" f{}x{}", columns, *lines + lines_above);
  }
  return classes;
}

std::string Labels::html(Bytes size, const std::string& name) {
  const std::vector<std::string> words = words_of(printable(name));
  std::string text;
  for (const std::string& word : words) text += markup_text(word) + (word.ends_with('/') ? "<wbr>" : "");
  return fmt::format(R"(<b class="label{}">{}</b><span class="label{}">{}</span>)", classes_for({to_string(size)}, 0),
                     to_string(size), classes_for(words, 1), text);
}

std::string Labels::css() const {
  std::string rules;
  for (const auto& [columns, lines] : shapes_) {
    rules += fmt::format("@container (min-width:{}ch) and (min-height:{}px){{.f{}x{}{{display:block}}}}\n", columns + 2,
                         lines * 15 + 4, columns, lines);
  }
  return rules;
}

}  // namespace headroom::page
