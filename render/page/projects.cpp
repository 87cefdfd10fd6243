#include "render/projects.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.h"
#include "render/markup.h"
#include "render/page/parts.h"
#include "render/page/treemap.h"
#include "render/table.h"

namespace headroom::page {
namespace {

/// About a map's size on a desktop screen, in pixels. It is stretched to fit others.
constexpr Box kMap{0, 0, 1030, 340};

std::vector<Box> boxes_of(const std::vector<Tile>& tiles, Box whole) {
  std::vector<Bytes> sizes(tiles.size());
  std::ranges::transform(tiles, sizes.begin(), [](const Tile& tile) { return std::max(tile.size, Bytes{1}); });
  return lay_out(sizes, whole);
}

class Maps {
 public:
  Maps(const std::vector<ProjectTiles>& projects, Palette& palette) : projects_{projects}, palette_{palette} {}

  std::string html() {
    std::string maps = all_projects();
    for (std::size_t i = 0; i < projects_.size(); ++i) maps += one_project(i);
    return fmt::format("<style>{}</style>{}", labels_.css(), maps);
  }

 private:
  std::string all_projects() {
    std::vector<Bytes> sizes(projects_.size());
    std::ranges::transform(projects_, sizes.begin(),
                           [](const ProjectTiles& each) { return std::max(each.project.bytes, Bytes{1}); });
    const std::vector<Box> boxes = lay_out(sizes, kMap);
    std::string map;
    std::string rows =
        R"(<tr><th>Project<th class="n">Bytes<th class="n">Exclusive<th class="n">Guessed<th class="n">Share)";
    for (std::size_t i = 0; i < projects_.size(); ++i) {
      const ProjectUsage& project = projects_[i].project;
      const std::string name = name_of(projects_[i]);
      const std::string css = Palette::class_of(projects_[i], i);
      std::string outlines;
      for (const Box& box : boxes_of(projects_[i].tiles, boxes[i])) {
        if (box.width >= 6 && box.height >= 6)
          outlines += fmt::format(R"(<i style="{}"></i>)", box.position_in(boxes[i]));
      }
      map += fmt::format(R"(<a href="#p{0}" class="{1}" style="{2}" title="{3}: {4}" aria-label="{3}: {4}">{5}{6}</a>)",
                         i, css, boxes[i].position_in(kMap), markup_text(name), to_string(project.bytes), outlines,
                         labels_.html(project.bytes, name));
      rows += fmt::format(
          R"(<tr><td><i class="key {}"></i><a href="#p{}">{}</a><td class="n">{}<td class="n">{}<td class="n">{}<td class="n">{})"
          "\n",
          css, i, markup_text(name), to_string(project.bytes), to_string(project.exclusive),
          project.guessed > Bytes{} ? to_string(project.guessed) : "", project.share ? share_text(*project.share) : "");
    }
    return fmt::format(
        R"(<div id="projects"><div class="map">{}</div>{}<details><summary>As a table</summary>{}{}</details></div>)",
        map, note("Open a project to see its items. What projects have in common is divided among them."), table(rows),
        note("Guessed bytes are those that no job has had to do with, and that go by a label or a name."));
  }

  std::string one_project(std::size_t position) {
    const ProjectTiles& project = projects_[position];
    const std::vector<Box> boxes = boxes_of(project.tiles, kMap);
    std::string map;
    std::string rows = R"(<tr><th class="n">Size<th>Kind<th>Name<th>)";
    std::map<std::string, std::string> kinds;
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      const Tile& tile = project.tiles[i];
      const std::string css =
          tile.form == Tile::Form::rest ? "other" : (kinds[tile.kind] = palette_.class_of(tile.kind));
      const std::string id = fmt::format("p{}-{}", position, i);
      // The table has all that the map has, so the keyboard goes straight to that.
      map += fmt::format(R"(<a href="#{}" tabindex="-1" class="{}{}" style="{}" title="{}: {}">{}</a>)", id, css,
                         tile.form == Tile::Form::shared ? " shared" : "", boxes[i].position_in(kMap),
                         markup_text(tile.name), to_string(tile.size), labels_.html(tile.size, tile.name));
      rows +=
          fmt::format(R"(<tr id="{}"><td class="n">{}<td class="t">{}<td>{}<td class="soft">{})"
                      "\n",
                      id, to_string(tile.size), markup_text(tile.kind), markup_text(tile.name), markup_text(tile.note));
    }
    std::string legend;
    for (const auto& [kind, css] : kinds)
      legend += fmt::format(R"(<li><i class="key {}"></i>{})", css, markup_text(kind));
    const std::string command = "headroom du --all --project " + shell_word(project.project.name);
    return fmt::format(
        R"(<div class="project" id="p{}"><h3><a href="#projects">All projects</a> / {} <small>{}</small></h3>)"
        R"(<div class="map" aria-hidden="true">{}</div><ul class="legend">{}<li><i class="key other shared"></i>shared with other items</ul>{}{}</div>)",
        position, markup_text(name_of(project)), to_string(project.project.bytes), map, legend, table(rows),
        note(project.stands_for > 1 ? "<code>headroom du --all --by project</code> lists them."
                                    : fmt::format("<code>{}</code> lists every item.", markup_text(command))));
  }

  const std::vector<ProjectTiles>& projects_;
  Palette& palette_;
  Labels labels_;
};

}  // namespace

std::string name_of(const ProjectTiles& project) {
  if (project.stands_for > 1) return counted(project.stands_for, "smaller project");
  return project.project.name.empty() ? std::string{kNoProject} : project.project.name;
}

std::string project_maps(const std::vector<ProjectTiles>& projects, Palette& palette) {
  return Maps{projects, palette}.html();
}

}  // namespace headroom::page
