#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "render/markup.h"
#include "render/page/parts.h"
#include "render/table.h"

namespace headroom::page {
namespace {

/// About the map's size on a desktop screen, in pixels. It is stretched to fit others.
constexpr double kWidth = 1030;
constexpr double kHeight = 320;

struct Box {
  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

double sum_of(std::span<const double> areas) { return std::accumulate(areas.begin(), areas.end(), 0.0); }

/// The most oblong of the boxes that these areas get in one strip along `side`.
double worst_ratio(std::span<const double> areas, double side) {
  const double thickness = sum_of(areas) / side;
  const auto [least, most] = std::ranges::minmax(areas);
  return std::max(most / (thickness * thickness), thickness * thickness / least);
}

/// A squarified treemap: each strip lies along the shorter side of what is left, and grows while that makes its boxes
/// more square.
std::vector<Box> lay_out(std::span<const double> areas) {
  std::vector<Box> boxes;
  for (Box rest{0, 0, kWidth, kHeight}; !areas.empty();) {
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

std::string tile_html(const Tile& tile, std::size_t number, const Box& box, Palette& palette) {
  const bool roomy = box.width >= 56 && box.height >= 34;
  const std::string name = markup_text(shortened(tile.name));
  return fmt::format(
      R"(<div id="t{}" class="{}{}" style="left:{:.3f}%;top:{:.3f}%;width:{:.3f}%;height:{:.3f}%" title="{} {}&#10;{}&#10;{}">{}</div>)",
      number, tile.form == Tile::Form::rest ? "other" : palette.class_of(tile.kind),
      tile.form == Tile::Form::shared ? " shared" : "", 100 * box.x / kWidth, 100 * box.y / kHeight,
      100 * box.width / kWidth, 100 * box.height / kHeight, markup_text(tile.kind), name, to_string(tile.size),
      markup_text(tile.note), roomy ? fmt::format("<span><b>{}</b><br>{}</span>", to_string(tile.size), name) : "");
}

}  // namespace

std::string treemap(const std::vector<Tile>& tiles, Palette& palette) {
  std::vector<double> areas(tiles.size());
  std::ranges::transform(tiles, areas.begin(), [](const Tile& tile) { return tile.size.real(); });
  const double scale = kWidth * kHeight / sum_of(areas);
  for (double& area : areas) area *= scale;
  const std::vector<Box> boxes = lay_out(areas);

  std::string map;
  std::string outlines;
  std::map<std::string, std::string> legend;
  for (std::size_t i = 0; i < tiles.size(); ++i) {
    const Tile& tile = tiles[i];
    map += tile_html(tile, i, boxes[i], palette);
    if (tile.form != Tile::Form::rest) legend[tile.kind] = palette.class_of(tile.kind);
    if (tile.holders.empty()) continue;
    outlines +=
        fmt::format(".map:has(#t{}:hover) :is(#t{}){{border:3px solid var(--ink)}}", i, fmt::join(tile.holders, ",#t"));
  }
  std::string html = fmt::format(R"(<style>{}</style><div class="map">{}</div><ul class="legend">)", outlines, map);
  for (const auto& [kind, css] : legend) html += fmt::format(R"(<li><i class="{}"></i>{})", css, markup_text(kind));
  return html + R"(<li><i class="other shared"></i>shared layers, which come free with their last holder; )"
                "point at one to see who holds it</ul>";
}

}  // namespace headroom::page
